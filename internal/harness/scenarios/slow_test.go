package scenarios

import (
	"slices"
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

// A long lease thins out what an idle node sends. It must not slow down what callers wait for.
func TestALongLeaseDelaysNoJoinCloseOrTakeOver(t *testing.T) {
	const long, soon = 30 * time.Second, 100 * time.Millisecond
	scenario(t, func(t *testing.T, w *world) {
		w.quiet = true // Close would wait for a holder.
		nodes := w.form(w.specs(3, func(s *spec) { s.Lease = long }))
		for i, old := range nodes {
			time.Sleep(time.Second)
			began := time.Now()
			assert.NoError(t, old.Close())
			assert.Less(t, time.Since(began), soon, "Close")
			w.settle(soon, slices.Delete(slices.Clone(nodes), i, i+1)...)
			time.Sleep(time.Duration(i) * time.Second)
			nodes[i] = w.start(old.Spec)
			w.settle(soon, nodes...)
		}
		nodes[0].lock("x")
		w.isolate(nodes[0], nodes[1:]...)
		nodes[1].ask("x").granted(long + long/4)
	})
}
