package windows

import (
	"errors"
	"fmt"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A replicator exchanges records with the other members of the view (O1 to O3).
//
// Its invariant is that a sender with work either waits for an answer or is due, so every queued record gets sent.
type replicator struct {
	driver    Driver
	records   *records
	departure *departure
	inFlight  int // inFlight is Limits.InFlight.

	views     uint64 // views is how many views have been installed.
	view      *wire.View
	self      int
	peers     []peer   // peers is indexed by member. This node's own element stays idle.
	due       algo.Set // due holds the members for which sendQueued may have work.
	readiness readiness
}

// A peer is the state of the exchange with one member during one view.
type peer struct {
	sender
	summarized    bool  // summarized is true once the member's first Summary has come.
	receivedOwner Owner // receivedOwner is the member's latest SetOwner.
}

func (r *replicator) check() error {
	for i := range r.peers {
		p := &r.peers[i]
		if err := p.check(); err != nil {
			return err
		}
		if p.busy() && len(p.chunks) == 0 && !r.due.Has(i) {
			return fmt.Errorf("the records for member %d would never be sent", i)
		}
	}
	return nil
}

func (r *replicator) others() algo.Set { return algo.Everyone(len(r.peers)).Without(r.self) }

// install starts on a view, which may be nil, and sends each member a Summary.
func (r *replicator) install(view *wire.View, self int) {
	last, previous := r.view, PreviousView{Size: len(r.peers), Ready: r.readiness.ready}
	r.views++
	r.view, r.self, r.peers, r.due, r.readiness = view, self, nil, 0, readiness{}
	if view == nil {
		return
	}
	r.peers = make([]peer, len(view.Members))
	for member := range r.peers {
		r.peers[member].sender = sender{driver: r.driver, records: r.records, to: member, view: r.views, limit: r.inFlight}
	}
	r.readiness.previous = make([]PreviousView, len(view.Members))
	if last != nil && last.Cluster == view.Cluster && last.Epoch+1 == view.Epoch {
		r.readiness.previous[self] = previous
	}
	r.readiness.noteComplete(self)
	newcomers := view.Admitted(last)
	for member := range r.others().All() {
		r.sendSummary(member)
		if r.records.len() == 0 || newcomers.Has(member) { // There is nothing to compare.
			r.startTransfer(member, &[Buckets]uint64{})
		}
	}
}

func (r *replicator) sendSummary(to int) {
	r.driver.Send(to, Summary{Digests: r.records.table.digests, Before: r.readiness.previous[r.self]})
}

func (r *replicator) startTransfer(to int, theirs *[Buckets]uint64) {
	r.peers[to].transfer.start(&r.records.table, theirs)
	r.due = r.due.With(to)
}

// publish queues a record for every other member.
func (r *replicator) publish(e *entry) { r.enqueue(item{entry: e}) }

// propose publishes a window that this node has opened, and starts to count the members that store it.
func (r *replicator) propose(e *entry) {
	e.copies.in(r.views).stored = algo.Set(0).With(r.self)
	r.enqueue(item{entry: e, awaited: e.Fence})
}

func (r *replicator) enqueue(it item) {
	for member := range r.others().All() {
		r.peers[member].written = append(r.peers[member].written, it)
	}
	r.due |= r.others()
}

// committed reports whether more than half of the view has stored a window that this node has proposed (O1).
func (r *replicator) committed(e *entry) bool {
	return 2*e.copies.in(r.views).stored.Len() > len(r.peers)
}

// sendWindow sends a member the window of a name at once, unless the member has it (O2).
func (r *replicator) sendWindow(to int, name string) {
	if e := r.records.window(name); e != nil {
		r.peers[to].sendRecord(e)
	}
}

func (r *replicator) sendQueued() {
	for member := range r.due.All() {
		r.peers[member].sendQueued()
	}
	r.due = 0
}

func (r *replicator) receive(from int, m Message) error {
	switch p := &r.peers[from]; m := m.(type) {
	case Copy:
		if e := r.records.merge(m.recordAt(r.driver.Now(), p.receivedOwner)); e != nil {
			c := e.copies.in(r.views)
			c.sent = c.sent.With(from)
		}
	case SetOwner:
		p.receivedOwner = Owner(m)
	case Summary:
		r.onSummary(from, &m)
	case Complete:
		r.records.noteForgotten(r.driver.Now() - m.Forgotten)
		r.readiness.noteComplete(from)
	case Flush:
		r.driver.Send(from, Stored{})
	case Stored:
		return r.onStored(from)
	case Leaving:
		r.sendSummary(from)
		r.departure.noteLeaving(from)
	}
	return nil
}

// onSummary starts a transfer of what the member lacks. A member's second Summary is its answer to Leaving.
func (r *replicator) onSummary(from int, m *Summary) {
	p := &r.peers[from]
	if p.summarized && r.departure.begun {
		p.transfer.final = true
	}
	if p.transfer.final || !p.transfer.begun {
		r.startTransfer(from, &m.Digests)
	}
	p.summarized, r.readiness.previous[from] = true, m.Before
}

// onStored handles the answer to the oldest chunk.
func (r *replicator) onStored(from int) error {
	p := &r.peers[from]
	c, ok := p.acknowledge()
	if !ok {
		return errors.New("it has stored records of windows that it was not sent")
	}
	if p.busy() {
		r.due = r.due.With(from)
	}
	if r.departure.leaving.Has(from) { // What a closing member stores does not count (O4).
		return nil
	}
	for _, it := range c.awaited {
		if it.Fence == it.awaited {
			known := it.copies.in(r.views)
			known.stored = known.stored.With(from)
			r.driver.Changed(it.Name)
		}
	}
	r.departure.noteStored(from, c)
	return nil
}
