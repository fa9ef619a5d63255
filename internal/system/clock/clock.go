// Package clock provides the clock by which leases are measured. It never goes back, ignores steps of the wall clock,
// and counts the time for which the machine was suspended.
//
// Go's monotonic clock stops during suspend on Linux and macOS. The system has a continuous clock that does not stop,
// but that clock is several times slower to read. A suspend moves the wall clock ahead of the monotonic clock, and
// time.Now reads both. So this package reads the continuous clock only when the difference between those two has
// changed.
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
	// fast reads Go's monotonic clock and the wall clock.
	fast func() (monotonic, wall time.Duration)
	// slow reads the system's continuous clock. It is nil on systems that have none or need none.
	slow func() time.Duration

	// skew is wall time minus monotonic time, as of the latest update of suspended.
	skew atomic.Int64
	// suspended is the total time for which the machine has been suspended since the clock started.
	suspended atomic.Int64

	mu   sync.Mutex
	base time.Duration // base is continuous time minus monotonic time when the clock started.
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
	return monotonic + time.Duration(c.suspended.Load())
}

// catchUp adds a suspend that has just ended to c.suspended. It stores suspended before skew, so that a goroutine that
// sees the new skew also sees the suspend.
func (c *Clock) catchUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	skew, lead := c.measure()
	if suspended := lead - c.base; suspended > time.Duration(c.suspended.Load())+tolerance/2 {
		c.suspended.Store(int64(suspended))
	}
	c.skew.Store(int64(skew))
}

// measure returns how far the wall clock (skew) and the continuous clock (lead) are ahead of the monotonic clock. If
// the goroutine is descheduled between two readings, the delay looks like a suspend. So measure tries several times,
// and uses the attempt that took the least time.
func (c *Clock) measure() (skew, lead time.Duration) {
	shortest := wire.Never
	for try := 0; try < 100 && shortest > tolerance/10; try++ {
		before, wall := c.fast()
		slow := c.slow()
		after, _ := c.fast()
		if after-before < shortest {
			shortest, skew, lead = after-before, wall-before, slow-before
		}
	}
	return skew, lead
}
