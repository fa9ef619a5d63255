// Package clock tells the time that leases are measured in: it never goes back, ignores steps of
// the wall clock, and counts the time for which the machine was suspended.
//
// Go's monotonic clock stops during suspend on Linux and macOS, and the system's clock that does
// not stop is several times slower to read. But suspend moves the wall clock away from the monotonic
// one, and time.Now reads both. So the slow clock is asked only when those two have moved apart.
package clock

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// tolerance is the longest suspend that may go uncounted. The shortest lease has a margin of 5 ms.
const tolerance = 500 * time.Microsecond

// A Clock starts at zero. It is safe for concurrent use.
type Clock struct {
	fast func() (monotonic, wall time.Duration)
	slow func() time.Duration // Counts suspend. Nil where there is no such clock, or no need of one.

	skew  atomic.Int64 // Wall minus monotonic time, when slept was last brought up to date.
	slept atomic.Int64

	mu   sync.Mutex
	base time.Duration // Slow minus monotonic time, at the start.
}

// New starts a clock. Inside a testing/synctest bubble it follows the bubble's time.
func New() *Clock {
	start := time.Now()
	return newClock(func() (monotonic, wall time.Duration) {
		now := time.Now()
		return now.Sub(start), time.Duration(now.UnixNano())
	}, continuous)
}

func newClock(fast func() (monotonic, wall time.Duration), slow func() time.Duration) *Clock {
	c := &Clock{fast: fast, slow: slow}
	if slow != nil {
		skew, lead := c.measure()
		c.base = lead
		c.skew.Store(int64(skew))
	}
	return c
}

// Now returns the time since the clock started.
func (c *Clock) Now() wire.Time {
	monotonic, wall := c.fast()
	if c.slow != nil && (wall-monotonic-time.Duration(c.skew.Load())).Abs() > tolerance {
		c.catchUp()
	}
	return monotonic + time.Duration(c.slept.Load())
}

// catchUp stores slept before skew, so that whoever sees the new skew also sees the sleep.
func (c *Clock) catchUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	skew, lead := c.measure()
	if slept := lead - c.base; slept > time.Duration(c.slept.Load())+tolerance/2 {
		c.slept.Store(int64(slept))
	}
	c.skew.Store(int64(skew))
}

// measure returns how far the wall clock and the slow clock are ahead of the monotonic one. Being
// descheduled between the readings would pass for sleep, so it takes the tightest of several tries.
func (c *Clock) measure() (skew, lead time.Duration) {
	tightest := wire.Never
	for try := 0; try < 100 && tightest > tolerance/10; try++ {
		before, wall := c.fast()
		slow := c.slow()
		after, _ := c.fast()
		if after-before < tightest {
			tightest, skew, lead = after-before, wall-before, slow-before
		}
	}
	return skew, lead
}
