package node

import (
	"iter"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/core/guests/host"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/membership"
)

// hearingInterval is the least time between two looks at who is poorly heard.
const hearingInterval = 250 * time.Millisecond

// surroundings implements locks.Surroundings.
type surroundings struct {
	host *host.Machine

	poorlyHeard atomic.Pointer[[]wire.Hearing] // The views half writes poorlyHeard, and the locking half reads it.
	nextLook    wire.Time                      // nextLook belongs to the views half.
}

func (s *surroundings) Guests() iter.Seq[*locks.Guest] { return s.host.AllGuests() }

func (s *surroundings) PoorlyHeard() []wire.Hearing {
	if hearings := s.poorlyHeard.Load(); hearings != nil {
		return *hearings
	}
	return nil
}

// look is part of a step of the views half.
func (s *surroundings) look(views *membership.Machine, now wire.Time) {
	if now < s.nextLook {
		return
	}
	s.nextLook = now + hearingInterval
	if hearings := views.PoorlyHeard(); hearings != nil || s.PoorlyHeard() != nil {
		s.poorlyHeard.Store(new(hearings))
	}
}
