package shares

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

const (
	manyStarts = 64                    // manyStarts is how many parts a caller may start at once without waiting.
	settleFor  = 50 * time.Millisecond // settleFor is how long a caller waits before it starts more than that.
)

// settling tracks for how long the registry has listed the same parts for a caller (P7). Callers that join at the
// same moment each find the registry empty at first. If they did not wait, each would request the lock of every part.
type settling struct {
	listed set       // listed has the parts that the caller owns according to the registry.
	since  wire.Time // since is when listed last changed.
}

// observe records which parts the registry lists for the caller.
func (s *settling) observe(listed set, now wire.Time) {
	if !slices.Equal(listed, s.listed) {
		s.listed, s.since = listed, now
	}
}

// settledAt returns when the registry will have listed the given parts for long enough. It returns wire.Never if the
// registry lists other parts.
func (s *settling) settledAt(owns set) wire.Time {
	if !slices.Equal(owns, s.listed) {
		return wire.Never
	}
	return s.since + settleFor
}
