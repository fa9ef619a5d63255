package shares

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

const (
	manyStarts = 64 // A caller starts up to this many parts at once without waiting for its claims to settle.
	settleFor  = 50 * time.Millisecond
)

// settling tracks for how long a caller's claims have been on the roll unchanged (P7). Callers that join at the same
// moment each find the roll empty at first, and would otherwise each wait for every part.
type settling struct {
	listed set       // The caller's claims as the roll shows them.
	since  wire.Time // When the roll began to show them.
}

// shows takes note of the caller's claims as they are on the roll.
func (s *settling) shows(listed set, now wire.Time) {
	if !slices.Equal(listed, s.listed) {
		s.listed, s.since = listed, now
	}
}

// settledAt returns when the claims will have been on the roll for long enough, or wire.Never if they are not on it.
func (s *settling) settledAt(claims set) wire.Time {
	if !slices.Equal(claims, s.listed) {
		return wire.Never
	}
	return s.since + settleFor
}
