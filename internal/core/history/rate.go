package history

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A rate allows a number of events a second, and bursts of as many. The zero value allows a whole burst.
type rate struct{ paidUntil wire.Time }

func (r *rate) allow(now wire.Time, perSecond int) bool {
	if r.paidUntil-now >= time.Second {
		return false
	}
	r.paidUntil = max(r.paidUntil, now) + time.Second/time.Duration(perSecond)
	return true
}
