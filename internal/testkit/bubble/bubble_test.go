package bubble

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/peerlock/peerlock/internal/testkit/race"
)

// With synctest.Test in place of Test, this crashes in most runs under the race detector.
func TestTimersThatAreDueTogether(t *testing.T) {
	const goroutines, ticks = 20, 5000
	Test(t, func(t *testing.T) {
		var fired atomic.Int64
		var all sync.WaitGroup
		for range goroutines {
			all.Go(func() {
				a, b := time.NewTicker(time.Second), time.NewTicker(time.Second)
				for range ticks {
					time.AfterFunc(time.Second, func() { fired.Add(1) })
					select {
					case <-a.C:
					case <-b.C:
					}
				}
			})
		}
		all.Wait()
		time.Sleep(time.Minute)
		assert.EqualValues(t, goroutines*ticks, fired.Load())
	})
}

func TestOnlyABubbleUnderTheRaceDetectorGetsOneThread(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	Guard(t)
	assert.Equal(t, 3, runtime.GOMAXPROCS(0), "outside a bubble")

	inside := 3
	if race.Enabled {
		inside = 1
	}
	Test(t, func(t *testing.T) {
		t.Cleanup(func() { assert.Equal(t, inside, runtime.GOMAXPROCS(0), "while one guard of two is left") })
		Guard(t)
	})
	assert.Equal(t, 3, runtime.GOMAXPROCS(0), "afterwards")
}
