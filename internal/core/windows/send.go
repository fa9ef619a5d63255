package windows

import "slices"

// A peer has the state of the records that are sent to one member. They go in chunks, each of which ends with a Flush.
// Limits.InFlight bounds the unanswered chunks, so a lock message never queues behind many records.
type peer struct {
	before     PreviousView
	summarized bool // summarized is true once the member's first Summary of this view has come.

	sentOwner, receivedOwner Owner // These are the latest SetOwner in each direction.

	written []item // written lists the records that this node has written. They go ahead of a transfer.

	compared     bool     // compared is true once a transfer has begun in this view.
	transferring bool     // transferring is true while a Complete is owed.
	final        bool     // final is true if the transfer is the one with which this node leaves.
	buckets      uint64   // buckets has a bit for each bucket that the transfer has yet to begin.
	rest         []*entry // rest is what is left of the bucket that the transfer has begun.

	chunks   []chunk // chunks lists the unanswered chunks, oldest first.
	inFlight int     // inFlight is the sum of their weights.
}

// An item is an entry that is to be sent.
type item struct {
	*entry
	awaited int64 // awaited is the fence of the window, if a call waits until it is stored.
}

// A chunk is the records between two Flushes.
type chunk struct {
	weight   int
	awaited  []item
	transfer bool // transfer is true if the chunk has a part of a transfer.
	final    bool // final is true if the chunk ends the transfer with which this node leaves.
}

func (p *peer) busy() bool { return len(p.written) > 0 || p.transferring }

// weight makes a record with long texts count as several.
func (e *entry) weight() int { return 1 + (len(e.Name)+len(e.Owner.Note))/128 }

// broadcast queues a record for every other member.
func (s *Store) broadcast(e *entry, awaited bool) {
	g, it := &s.group, item{entry: e}
	if awaited {
		it.awaited = e.Fence
	}
	for member := range g.others().All() {
		g.peers[member].written = append(g.peers[member].written, it)
	}
	g.due |= g.others()
}

// compare starts or extends a transfer, of the buckets in which a member's records differ from this node's.
func (s *Store) compare(member int, theirs *[Buckets]uint64) {
	p := &s.group.peers[member]
	for b, digest := range s.table.digests {
		if digest != theirs[b] && len(s.table.buckets[b]) > 0 {
			p.buckets |= 1 << b
		}
	}
	p.compared, p.transferring = true, true
	s.group.due = s.group.due.With(member)
}

// Precede sends a member the window of a name, unless it has that. It is called before each lock message (O2).
func (s *Store) Precede(to int, name string) {
	if s.Len() == 0 {
		return
	}
	if e := s.window(name); e != nil {
		s.sendRecord(to, e)
	}
}

// sendRecord sends a member a record that it lacks, after any withdrawal that cancels it. It returns the weight sent.
func (s *Store) sendRecord(to int, e *entry) (weight int) {
	for _, e := range [...]*entry{s.withdrawal(e), e} {
		if e != nil && e.index >= 0 && !s.current(e).told.Has(to) {
			e.told = e.told.With(to)
			if p := &s.group.peers[to]; p.sentOwner != e.Owner {
				p.sentOwner = e.Owner
				s.driver.Send(to, SetOwner(e.Owner))
			}
			s.driver.Send(to, e.copyAt(s.driver.Now()))
			weight += e.weight()
		}
	}
	return weight
}

// Pump sends what is queued, up to Limits.InFlight. It ends each step.
func (s *Store) Pump() {
	if s.group.due == 0 {
		return
	}
	for member := range s.group.due.All() {
		for p := &s.group.peers[member]; p.busy() && p.inFlight < s.limits.InFlight; {
			s.sendChunk(member, p)
		}
	}
	s.group.due = 0
}

func (s *Store) sendChunk(to int, p *peer) {
	var c chunk
	limit := max(s.limits.InFlight/4, 1)
	for ; len(p.written) > 0 && c.weight < limit; p.written = p.written[1:] {
		it := p.written[0]
		if c.weight += s.sendRecord(to, it.entry); it.awaited != 0 {
			c.awaited = append(c.awaited, it)
		}
	}
	if len(p.written) == 0 {
		p.written = nil
	}
	for p.transferring && (c.weight < limit || len(p.rest) == 0 && p.buckets == 0) {
		if e := p.next(&s.table); e != nil {
			c.weight, c.transfer = c.weight+s.sendRecord(to, e), true
			continue
		}
		s.driver.Send(to, Complete{Forgotten: age(s.forgotten, s.driver.Now())})
		p.transferring, c.final = false, p.final
	}
	if c.weight > 0 || c.awaited != nil || c.final {
		s.driver.Send(to, Flush{})
		p.chunks, p.inFlight = append(p.chunks, c), p.inFlight+c.weight
	}
}

// next returns the next entry of a transfer, or nil at its end.
func (p *peer) next(t *table) *entry {
	for b := 0; len(p.rest) == 0 && p.buckets != 0; b++ {
		if p.buckets&(1<<b) != 0 {
			p.buckets, p.rest = p.buckets&^(1<<b), slices.Clone(t.buckets[b])
		}
	}
	if len(p.rest) == 0 {
		p.rest = nil
		return nil
	}
	e := p.rest[0]
	p.rest = p.rest[1:]
	return e
}

// stored handles the answer to the oldest chunk.
func (s *Store) stored(from int) {
	g := &s.group
	p := &g.peers[from]
	c := p.chunks[0]
	p.chunks[0] = chunk{}
	p.chunks, p.inFlight = p.chunks[1:], p.inFlight-c.weight
	if p.busy() {
		g.due = g.due.With(from)
	}
	if g.leaving.Has(from) { // What a closing member stores does not count (O4).
		return
	}
	for _, it := range c.awaited {
		if it.Fence == it.awaited {
			it.stored = s.current(it.entry).stored.With(from)
			s.driver.Changed(it.Name)
		}
	}
	s.noteHandover(from, c)
}
