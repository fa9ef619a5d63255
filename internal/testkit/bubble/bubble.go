// Package bubble keeps testing/synctest from crashing the race detector.
//
// Go 1.26 gives all the timers of a bubble one race context (bubble.timers.raceCtx in runtime/time.go).
// If two threads fire timers at once they corrupt it, and the process dies with SIGSEGV. Any timers that are due at the
// same instant can cause this, and heartbeats are. With one thread it cannot happen. The detector still finds races
// then, because it works from the happens-before order.
package bubble

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock/internal/testkit/race"
)

var guards struct {
	sync.Mutex
	count int
	procs int // procs is the value of GOMAXPROCS before the first guard.
}

// Test is synctest.Test with a Guard.
func Test(t *testing.T, f func(*testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		Guard(t)
		f(t)
	})
}

// Guard sets GOMAXPROCS to 1 until t ends, if it runs in a bubble under the race detector.
func Guard(t testing.TB) {
	// Only a bubble's time has no monotonic reading for Round to strip.
	if now := time.Now(); !race.Enabled || now != now.Round(0) {
		return
	}
	guards.Lock()
	defer guards.Unlock()
	if guards.count++; guards.count == 1 {
		guards.procs = runtime.GOMAXPROCS(1)
	}
	t.Cleanup(func() {
		guards.Lock()
		defer guards.Unlock()
		if guards.count--; guards.count == 0 {
			runtime.GOMAXPROCS(guards.procs)
		}
	})
}
