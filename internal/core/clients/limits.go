package clients

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// These limits bound what clients can cost a gateway and its cluster.
const (
	// MaxCalls is the most holds and waits at one gateway. It is below what a host allows one guest.
	MaxCalls = 10_000
	// MaxUnusedIDs is how many more ids are issued before an unused one is forgotten.
	MaxUnusedIDs = 1 << 16
	// IDsPerRequest is how many ids a client is issued at once.
	IDsPerRequest = 16
	// CallRate is the most calls that may start in a second, and the most requests for ids.
	CallRate = 10_000
	// QueryRate is the most queries in a second. Each is a question to all members.
	QueryRate = 200
	// MaxOpen is the longest time for which a request with an id stays open, however long the lease is.
	MaxOpen = time.Second
)

// A rateLimiter admits events at a steady rate, after a burst of one second's worth. Its zero value allows that burst.
type rateLimiter struct {
	paidUntil wire.Time // paidUntil is when the admitted events would have ended, had they come at the steady rate.
}

func (r *rateLimiter) admit(now wire.Time, perSecond int) bool {
	next := max(r.paidUntil, now) + time.Second/time.Duration(perSecond)
	if next > now+time.Second {
		return false
	}
	r.paidUntil = next
	return true
}
