package windows

import (
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
)

// copies says which members of one view have an entry.
type copies struct {
	view   uint64   // view is the replicator's count of views when the sets were filled.
	sent   algo.Set // sent holds the members that have this version, or to which it is on its way.
	stored algo.Set // stored holds the members that have stored this node's own window, and were not leaving.
}

// in returns the copies in the given view. It first empties what is known of an earlier view.
func (c *copies) in(view uint64) *copies {
	if c.view != view {
		*c = copies{view: view}
	}
	return c
}

// A sender sends records to one member during one view. They go in chunks, each of which ends with a Flush.
//
// Its invariants are that a withdrawal goes ahead of the window that it cancels, and that no chunk is begun while the
// unanswered ones weigh as much as limit. So a lock message never queues behind many records.
type sender struct {
	driver  Driver
	records *records
	to      int
	view    uint64 // view is the replicator's count of views.
	limit   int    // limit is Limits.InFlight.

	owner    Owner  // owner is the latest SetOwner that was sent.
	written  []item // written lists the records that this node has written. They go ahead of a transfer.
	transfer transfer

	chunks   []chunk // chunks lists the unanswered chunks, oldest first.
	inFlight int     // inFlight is the sum of the weights of chunks.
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

// weight makes a record with long texts count as several.
func (e *entry) weight() int { return 1 + (len(e.Name)+len(e.Owner.Note))/128 }

func (s *sender) check() error {
	weight := 0
	for _, c := range s.chunks {
		weight += c.weight
	}
	if weight != s.inFlight {
		return fmt.Errorf("records that weigh %d are on their way to member %d, but %d are counted", weight, s.to, s.inFlight)
	}
	return nil
}

func (s *sender) busy() bool { return len(s.written) > 0 || s.transfer.active }

// sendRecord sends a record that the member lacks, after any withdrawal that cancels it. It returns the weight sent.
func (s *sender) sendRecord(e *entry) (weight int) {
	for _, e := range [...]*entry{s.records.withdrawal(e.Name, e.Caller), e} {
		if e == nil || e.index < 0 || e.copies.in(s.view).sent.Has(s.to) {
			continue
		}
		e.copies.sent = e.copies.sent.With(s.to)
		if s.owner != e.Owner {
			s.owner = e.Owner
			s.driver.Send(s.to, SetOwner(e.Owner))
		}
		s.driver.Send(s.to, e.copyAt(s.driver.Now()))
		weight += e.weight()
	}
	return weight
}

// sendQueued sends as many chunks as the limit allows.
func (s *sender) sendQueued() {
	for s.busy() && s.inFlight < s.limit {
		s.sendChunk()
	}
}

func (s *sender) sendChunk() {
	var c chunk
	limit := max(s.limit/4, 1)
	for ; len(s.written) > 0 && c.weight < limit; s.written = s.written[1:] {
		it := s.written[0]
		if c.weight += s.sendRecord(it.entry); it.awaited != 0 {
			c.awaited = append(c.awaited, it)
		}
	}
	if len(s.written) == 0 {
		s.written = nil
	}
	for t := &s.transfer; t.active && (c.weight < limit || t.exhausted()); {
		if e := t.next(&s.records.table); e != nil {
			c.weight, c.transfer = c.weight+s.sendRecord(e), true
			continue
		}
		s.driver.Send(s.to, Complete{Forgotten: age(s.records.forgotten, s.driver.Now())})
		t.active, c.final = false, t.final
	}
	if c.weight > 0 || c.awaited != nil || c.final {
		s.driver.Send(s.to, Flush{})
		s.chunks, s.inFlight = append(s.chunks, c), s.inFlight+c.weight
	}
}

// acknowledge removes and returns the oldest unanswered chunk, if there is one.
func (s *sender) acknowledge() (c chunk, ok bool) {
	if len(s.chunks) == 0 {
		return chunk{}, false
	}
	c, s.chunks[0] = s.chunks[0], chunk{}
	s.chunks, s.inFlight = s.chunks[1:], s.inFlight-c.weight
	return c, true
}

// A transfer goes through the buckets in which a member's records differ from this node's.
type transfer struct {
	begun   bool     // begun is true once there has been a transfer in this view.
	active  bool     // active is true while a Complete is owed.
	final   bool     // final is true if the transfer is the one with which this node leaves.
	buckets uint64   // buckets has a bit for each bucket that the transfer has yet to begin.
	rest    []*entry // rest is what is left of the bucket that the transfer has begun.
}

// start begins or extends the transfer, given the member's digests.
func (t *transfer) start(ours *table, theirs *[Buckets]uint64) {
	for b, digest := range ours.digests {
		if digest != theirs[b] && len(ours.buckets[b]) > 0 {
			t.buckets |= 1 << b
		}
	}
	t.begun, t.active = true, true
}

func (t *transfer) exhausted() bool { return len(t.rest) == 0 && t.buckets == 0 }

// next returns the next entry, or nil at the end of the transfer.
func (t *transfer) next(ours *table) *entry {
	for b := 0; len(t.rest) == 0 && t.buckets != 0; b++ {
		if t.buckets&(1<<b) != 0 {
			t.buckets, t.rest = t.buckets&^(1<<b), slices.Clone(ours.buckets[b])
		}
	}
	if len(t.rest) == 0 {
		t.rest = nil
		return nil
	}
	e := t.rest[0]
	t.rest = t.rest[1:]
	return e
}
