package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/peerlock/peerlock/mutex"
)

// On busy hosts each message waits for the processor, which looks like a slow network. Taking such
// connections for dead, and making new ones, would cost every node its lease. The limit is little
// higher than this: lock messages then seem stuck, and a member is dropped for it.
func TestHoldsOutliveARoundTripThatGrowsToMostOfALease(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio()
		holds := []*mutex.Hold{a.lock("a"), b.lock("b"), c.lock("c")}
		for roundTrip := lease / 20; roundTrip <= lease*6/10; roundTrip += lease / 20 {
			w.Net.SetDelay(roundTrip / 2)
			time.Sleep(time.Second)
		}
		time.Sleep(10 * lease)
		for _, hold := range holds {
			assert.NoError(t, hold.Unlock())
		}
		w.Net.SetDelay(delay)
		w.serve(forever, a, b, c)
	})
}
