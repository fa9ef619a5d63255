package scenarios

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

// each runs f in some goroutines on every node, and waits for them all.
func each(nodes []*node, goroutines int, f func(*node)) {
	var all sync.WaitGroup
	for _, n := range nodes {
		for range goroutines {
			all.Go(func() { f(n) })
		}
	}
	all.Wait()
}

// unclaimed checks that nobody holds name or waits for it.
func (w *world) unclaimed(name string, nodes ...*node) {
	w.t.Helper()
	time.Sleep(20 * delay)
	seen, err := nodes[0].Inspect(w.t.Context(), name)
	require.NoError(w.t, err)
	assert.Empty(w.t, seen.Claims)
	assert.Empty(w.t, seen.Silent)
	for _, n := range nodes {
		hold, err := n.tryTo(w.t.Context(), n.TryLock, name)
		require.NoError(w.t, err)
		require.NoError(w.t, hold.Unlock())
	}
}

func TestFiftyGoroutinesOnEachNodeCountExactly(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		ctx, cancel := context.WithTimeout(t.Context(), forever)
		defer cancel()
		var counter atomic.Int64 // Read and written apart, so that only the lock guards it.
		each(w.form(w.specs(3)), 50, func(n *node) {
			for range 4 {
				if hold, err := n.tryTo(ctx, n.Lock, "counter"); assert.NoError(t, err) {
					read := counter.Load()
					time.Sleep(delay)
					counter.Store(read + 1)
					assert.NoError(t, hold.Unlock())
				}
			}
		})
		assert.EqualValues(t, 3*50*4, counter.Load())
	})
}

func TestLockingANameAgainSendsNothing(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.quiet = true
		nodes := w.form(w.specs(3))
		sent := func() (total uint64) {
			for _, n := range nodes {
				total += n.Status().Stats.Sent
			}
			return total
		}
		for _, n := range nodes {
			keepUsing := func() { // A name that is left idle for a second is given back.
				for range 20 {
					require.NoError(t, n.lock("x").Unlock())
					time.Sleep(100 * time.Millisecond)
				}
			}
			keepUsing()
			before := sent()
			keepUsing()
			assert.Equal(t, before, sent())
		}
		assert.NotZero(t, sent(), "moving the name does take messages")
	})
}

// Messages take one delay, so the deadlines fall before, on and after each step of the exchange.
func TestLockIsCancelledAtEachStep(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio()
		outcomes := map[bool]int{}
		for after := time.Duration(0); after <= 16*delay; after += delay / 2 {
			for round := range 3 { // Three names, so that the ring's tokens have different homes.
				name := fmt.Sprint("x", round)
				first, middle := a.lock(name), b.ask(name)
				time.AfterFunc(after, middle.cancel)
				time.Sleep(4 * delay)
				last := c.ask(name)
				time.Sleep(4 * delay)
				require.NoError(t, first.Unlock())

				<-middle.done
				outcomes[middle.err == nil]++
				if middle.err == nil {
					assert.NoError(t, middle.hold.Unlock())
				} else {
					assert.ErrorIs(t, middle.err, context.Canceled)
					assert.ErrorIs(t, b.Unlock(name), mutex.ErrNotHeld)
				}
				require.NoError(t, last.granted(10*delay).Unlock())
			}
		}
		assert.Len(t, outcomes, 2, "some calls are granted and some are not")
		w.unclaimed("x0", a, b, c)
	})
}

func TestWaitsAreCancelledAtRandom(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		nodes := w.form(w.specs(3))
		var granted, cancelled atomic.Int64
		each(nodes, 4, func(n *node) {
			for range 40 {
				ctx, cancel := context.WithTimeout(t.Context(), rand.N[time.Duration](30)*delay)
				if hold, err := n.tryTo(ctx, n.Lock, "x"); err == nil {
					granted.Add(1)
					time.Sleep(delay)
					assert.NoError(t, hold.Unlock())
				} else if assert.ErrorIs(t, err, context.DeadlineExceeded) {
					cancelled.Add(1)
				}
				cancel()
			}
		})
		assert.NotZero(t, granted.Load())
		assert.NotZero(t, cancelled.Load())
		w.unclaimed("x", nodes...)
	})
}

func TestExactlyOneOfRacingTriesWins(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		nodes := w.form(w.specs(3))
		for round := range 30 {
			name := fmt.Sprint("x", round%10) // New at first, and then cached somewhere.
			winners := make(chan *mutex.Hold, 3*3)
			each(nodes, 3, func(n *node) {
				time.Sleep(rand.N[time.Duration](3) * delay / 2)
				if hold, err := n.tryTo(t.Context(), n.TryLock, name); err == nil {
					winners <- hold
				} else {
					assert.ErrorIs(t, err, mutex.ErrLocked)
				}
			})
			require.Len(t, winners, 1)
			require.NoError(t, (<-winners).Unlock())
		}
		w.unclaimed("x0", nodes...)
	})
}
