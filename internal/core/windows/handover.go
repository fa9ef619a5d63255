package windows

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A handover makes sure that the records of a closing node stay in the cluster (O4).
type handover struct {
	begun, done bool
	deadline    wire.Time // deadline is when the node gives up. It is Never unless the handover is under way.
	takers      algo.Set  // takers holds the members of this view that stored all of the records before they were leaving.
}

// Leave begins the handover, unless it has begun. It is given up at the deadline, or half a lease after a member
// last took some of the records if that is later.
func (s *Store) Leave(deadline wire.Time) {
	if !s.handover.begun {
		s.handover.begun, s.handover.deadline = true, deadline
		s.announceLeaving()
	}
}

// Left reports whether the handover is over.
func (s *Store) Left() bool { return s.handover.done }

func (s *Store) announceLeaving() {
	s.handover.takers = 0
	for member := range s.group.others().All() {
		s.driver.Send(member, Leaving{})
	}
	s.reviewHandover()
}

// noteHandover records that a member which is not leaving has stored a chunk.
func (s *Store) noteHandover(member int, c chunk) {
	h := &s.handover
	if !h.begun || h.done {
		return
	}
	if c.transfer {
		h.deadline = max(h.deadline, s.driver.Now()+s.driver.Lease()/2)
	}
	if c.final {
		h.takers = h.takers.With(member)
	}
	s.reviewHandover()
}

func (s *Store) reviewHandover() {
	h := &s.handover
	if !h.begun || h.done {
		return
	}
	staying := s.group.others()&^s.group.leaving | h.takers
	needless := s.Len() == 0 || staying == 0
	if needless || 2*h.takers.Len() > staying.Len() || s.driver.Now() >= h.deadline {
		h.done, h.deadline = true, wire.Never
	}
}
