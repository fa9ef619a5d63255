package windows

import (
	"errors"
	"fmt"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A group is what a Store knows of the members of one view.
type group struct {
	count uint64 // count is how many views the Store has installed.
	view  *wire.View
	self  int
	peers []peer   // peers is indexed by member. Of this node's own element, only before is used.
	due   algo.Set // due holds the members for which Pump may have work.

	complete algo.Set // complete holds the members whose records this node has.
	ready    bool     // ready is true once complete has enough members (O3).
	leaving  algo.Set // leaving holds the members that have said that they are closing.
}

func (g *group) check() error {
	for i := range g.peers {
		p, weight := &g.peers[i], 0
		for _, c := range p.chunks {
			weight += c.weight
		}
		if weight != p.inFlight {
			return fmt.Errorf("records that weigh %d are on their way to member %d, but %d are counted", weight, i, p.inFlight)
		}
		if p.busy() && len(p.chunks) == 0 && !g.due.Has(i) {
			return fmt.Errorf("the records for member %d would never be sent", i)
		}
	}
	return nil
}

func (g *group) others() algo.Set { return algo.Everyone(len(g.peers)).Without(g.self) }

// review applies O3. A window that was granted in the view before is on more than half of that view, and so on one
// of any half. One that was granted earlier is on every member that was ready in the view before.
func (g *group) review() {
	var heard, size int
	var anyReady bool
	for member := range g.complete.All() {
		if before := g.peers[member].before; before.Size > 0 {
			heard, size, anyReady = heard+1, before.Size, anyReady || before.Ready
		}
	}
	g.ready = g.complete == g.view.Everyone() || anyReady && 2*heard >= size
}

// Ready reports whether this node has the records of earlier views, and may open windows.
func (s *Store) Ready() bool { return s.group.ready && !s.handover.begun }

// Backlog returns the most messages that Install and Pump queue for one member. A record takes up to three.
func (s *Store) Backlog() int { return 4 + 3*min(s.Len(), s.limits.InFlight) }

// Install starts on a view, which may be nil. The records stay.
func (s *Store) Install(view *wire.View, self int) {
	last := s.group
	s.group = group{count: last.count + 1, view: view, self: self}
	g := &s.group
	if view == nil {
		s.reviewHandover()
		return
	}
	g.peers, g.complete = make([]peer, len(view.Members)), g.complete.With(self)
	if last.view != nil && last.view.Cluster == view.Cluster && last.view.Epoch+1 == view.Epoch {
		g.peers[self].before = PreviousView{Size: len(last.peers), Ready: last.ready}
	}
	g.review()
	newcomers := view.Admitted(last.view)
	for member := range g.others().All() {
		s.sendSummary(member)
		if s.Len() == 0 || newcomers.Has(member) { // There is nothing to compare.
			s.compare(member, &[Buckets]uint64{})
		}
	}
	if s.handover.begun {
		s.announceLeaving()
	}
	s.Pump()
}

func (s *Store) sendSummary(to int) {
	s.driver.Send(to, Summary{Digests: s.table.digests, Before: s.group.peers[s.group.self].before})
}

// Receive handles a message from another member of the view.
func (s *Store) Receive(from int, m Message) error {
	g := &s.group
	switch p := &g.peers[from]; m := m.(type) {
	case Copy:
		s.learn(from, m.recordAt(s.driver.Now(), p.receivedOwner))
	case SetOwner:
		p.receivedOwner = Owner(m)
	case Summary:
		if p.summarized && s.handover.begun {
			p.final = true
		}
		if p.final || !p.compared {
			s.compare(from, &m.Digests)
		}
		p.summarized, p.before = true, m.Before
	case Complete:
		s.forgotten = max(s.forgotten, s.driver.Now()-m.Forgotten)
		g.complete = g.complete.With(from)
		g.review()
	case Flush:
		s.driver.Send(from, Stored{})
	case Stored:
		if len(p.chunks) == 0 {
			return errors.New("it has stored records of windows that it was not sent")
		}
		s.stored(from)
	case Leaving:
		g.leaving = g.leaving.With(from)
		s.sendSummary(from)
		s.reviewHandover()
	}
	return nil
}

// current empties what an entry says of the members of an earlier view, and returns the entry.
func (s *Store) current(e *entry) *entry {
	if e.view != s.group.count {
		e.view, e.told, e.stored = s.group.count, 0, 0
	}
	return e
}
