package host

import (
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	requestCost = 4               // requestCost is what a request costs even if it is empty.
	burst       = time.Second / 4 // An idle guest saves up what guests.MaxRate allows in this time.
)

// A rateLimiter keeps one session to guests.MaxRate. It is a token bucket, stored as the time at which it is empty.
type rateLimiter struct{ emptyAt wire.Time }

// charge takes the cost of a request, and returns how long the next request must wait.
func (r *rateLimiter) charge(now wire.Time, cost int) time.Duration {
	r.emptyAt = max(r.emptyAt, now-burst) + time.Duration(cost)*time.Second/guests.MaxRate
	return max(r.emptyAt-now, 0)
}

// baseCost returns the cost of a request apart from the weight of its new calls. A Hello costs one for each call that
// the session has, since the host reports them all again.
func baseCost(req *guests.Request, sessionCalls int) int {
	cost := requestCost + len(req.Releases) + len(req.Receipts) + len(req.Withdrawals)
	if req.Hello != nil {
		cost += sessionCalls
	}
	return cost
}
