package scenarios

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/testbed"
	"github.com/peerlock/peerlock/mutex"
)

// A fault strikes a node, and returns what brings it back.
type fault func(w *world, n *node, others ...*node) (repair func() *node)

var faults = map[string]fault{
	"killed": func(w *world, n *node, _ ...*node) func() *node {
		n.Crash()
		return func() *node { return w.start(n.Spec) }
	},
	"powered off": func(w *world, n *node, _ ...*node) func() *node {
		n.Host.Freeze()
		n.Crash()
		return func() *node { return w.start(n.Spec) }
	},
	"frozen": func(_ *world, n *node, _ ...*node) func() *node {
		n.Freeze()
		return func() *node { n.thaw(); return n }
	},
	"cut": func(w *world, n *node, others ...*node) func() *node {
		w.isolate(n, others...)
		return func() *node { w.Net.Heal(); return n }
	},
	"deaf": func(w *world, n *node, others ...*node) func() *node {
		for _, other := range others {
			w.Net.CutOneWay(other.Host, n.Host)
		}
		return func() *node { w.Net.Heal(); return n }
	},
	"mute": func(w *world, n *node, others ...*node) func() *node {
		for _, other := range others {
			w.Net.CutOneWay(n.Host, other.Host)
		}
		return func() *node { w.Net.Heal(); return n }
	},
}

// The ledger checks that the holder's context ends, and its Err is set, before the next grant.
func TestTheHolderFailsAndComesBack(t *testing.T) {
	for name, strike := range faults {
		for victim, age := range []string{"oldest", "younger"} {
			t.Run(name+"/"+age, func(t *testing.T) {
				scenario(t, func(t *testing.T, w *world) {
					nodes := w.form(w.specs(3))
					holder, waiter, third := nodes[victim], nodes[1-victim], nodes[2]
					lost, kept := holder.lock("x"), third.lock("y")
					next := waiter.ask("x")
					next.waits(lease)

					takeOver := lease + 500*time.Millisecond
					if name == "deaf" { // Its pings are acknowledged until it finds that it hears nobody (L6).
						takeOver += 3 * lease / 8
					}
					repair := strike(w, holder, waiter, third)
					hold := next.granted(takeOver)
					w.settle(lease/4, waiter, third)
					time.Sleep(2 * lease)

					holder = repair()
					assert.ErrorIs(t, lost.Err(), mutex.ErrLost)
					assert.ErrorIs(t, lost.Unlock(), mutex.ErrLost)
					w.serve(5*time.Second, holder)
					assert.NoError(t, hold.Err())
					assert.NoError(t, kept.Err())
				})
			})
		}
	}
}

func TestTheContextOfACutHolderEndsStrictlyBeforeTheNextGrant(t *testing.T) {
	for _, name := range []string{"cut", "deaf", "mute"} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				a, b, c := w.trio()
				hold, next := a.lock("x"), b.ask("x")
				faults[name](w, a, b, c)
				select {
				case <-hold.Context().Done():
				case <-time.After(forever):
				}
				assert.ErrorIs(t, context.Cause(hold.Context()), mutex.ErrLost)
				next.waits(lease / 10)
				next.granted(forever)
			})
		})
	}
}

func TestTheHolderCloses(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio()
		hold, next := a.lock("x"), b.ask("x")
		w.tasks.Go(func() { assert.NoError(t, a.Close()) })
		next.waits(lease / 2)
		assert.Error(t, hold.Context().Err())
		require.NoError(t, hold.Unlock())
		next.granted(100 * time.Millisecond)
		w.settle(200*time.Millisecond, b, c)
		w.serve(100*time.Millisecond, b, c)
	})
}

func TestAHoldOutlastsOthersThatJoinLeaveAndDie(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio()
		hold := c.lock("x")
		fence := hold.Fence()
		d := w.start(spec{Config: a.Spec.Config, IP: testbed.IP(3)}, func(s *spec) { s.Name = "d" })
		next := d.ask("x")
		w.settle(time.Second, a, b, c, d)
		require.NoError(t, a.Close())
		w.settle(time.Second, b, c, d)
		b.Crash()
		w.settle(lease+time.Second, c, d)

		next.waits(lease)
		assert.NoError(t, hold.Context().Err())
		assert.Equal(t, fence, hold.Fence())
		require.NoError(t, hold.Unlock())
		next.granted(100 * time.Millisecond)
	})
}

func TestFrozenWithItsGrantInFlight(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio()
		first, stale := a.lock("x"), b.ask("x")
		stale.waits(100 * time.Millisecond)
		b.Freeze()
		require.NoError(t, first.Unlock())
		second := c.lock("x")
		w.settle(lease, a, c)

		b.thaw()
		stale.waits(3 * lease)
		w.settle(0, a, b, c)
		require.NoError(t, second.Unlock())
		stale.granted(100 * time.Millisecond)
	})
}

// What the clock makes of a real suspend is tested in package clock.
func TestAMachineSleeps(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, _ := w.trio()
		hold := a.lock("x")
		a.Freeze()
		b.lock("x")
		require.NoError(t, hold.Context().Err(), "no timer fires in a sleeping machine")
		a.thaw()
		assert.ErrorIs(t, hold.Err(), mutex.ErrLost)
		time.Sleep(lease / 4)
		assert.ErrorIs(t, context.Cause(hold.Context()), mutex.ErrLost)
	})
}

func TestAStepOfTheWallClockCostsNoHold(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio()
		holds := []*mutex.Hold{a.lock("x"), b.lock("y")}
		for _, step := range []time.Duration{time.Hour, -2 * time.Hour} {
			a.StepWall(step)
			w.serve(time.Second, a, b, c)
			c = c.restart() // The next views must not read the clock either.
			w.serve(forever, a, b, c)
		}
		for _, hold := range holds {
			assert.NoError(t, hold.Err())
		}
	})
}

func TestACutNodeKeepsItsDeadlinesAndSaysWhy(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		a, b, c := w.trio()
		require.NoError(t, b.lock("x").Unlock())
		w.isolate(a, b, c)
		lockBriefly := func() error {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			began := time.Now()
			_, err := a.tryTo(ctx, a.Lock, "x")
			assert.Equal(t, 100*time.Millisecond, time.Since(began))
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			return err
		}
		_ = lockBriefly() // It cannot know of the cut yet.
		time.Sleep(lease)
		err := lockBriefly()
		assert.ErrorIs(t, err, mutex.ErrNoQuorum)
		assert.ErrorContains(t, err, "cannot reach b, c")

		began := time.Now()
		_, err = a.TryLock(t.Context(), "x")
		assert.ErrorIs(t, err, mutex.ErrNoQuorum)
		assert.LessOrEqual(t, time.Since(began), 2*lease)
	})
}

func TestSevenOfTenCloseAtOnce(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		specs := w.specs(10, func(s *spec) { s.Expect = 0 })
		specs[0].Expect, specs[3].Expect, specs[8].Expect = 3, 3, 3
		nodes := w.form(specs)
		staying := []*node{nodes[3], nodes[8], nodes[9]}
		var holds []*mutex.Hold
		for _, n := range staying {
			holds = append(holds, n.lock(n.Spec.Name))
		}
		for _, i := range []int{0, 1, 2, 4, 5, 6, 7} {
			w.tasks.Go(func() { assert.NoError(t, nodes[i].Close()) })
		}
		w.settle(lease, staying...)
		time.Sleep(2 * lease)
		w.serve(time.Second, staying...)
		for _, hold := range holds {
			assert.NoError(t, hold.Err())
		}
	})
}

func TestOneOfTwoLeaves(t *testing.T) {
	for gone, age := range []string{"oldest", "younger"} {
		t.Run(age, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				nodes := w.form(w.specs(2))
				hold := nodes[1-gone].lock("x")
				require.NoError(t, nodes[gone].Close())
				w.serve(100*time.Millisecond, nodes[1-gone])
				time.Sleep(2 * lease)
				assert.NoError(t, hold.Err())
			})
		})
	}
}

func TestOneOfTwoFails(t *testing.T) {
	for _, name := range []string{"killed", "cut"} {
		for victim, age := range []string{"oldest", "younger"} {
			t.Run(name+"/"+age, func(t *testing.T) {
				scenario(t, func(t *testing.T, w *world) {
					nodes := w.form(w.specs(2))
					a, b := nodes[0], nodes[1]
					repair := faults[name](w, nodes[victim], nodes[1-victim])
					time.Sleep(lease)
					if name == "cut" || victim == 1 {
						w.serve(time.Second, a)
					}
					if name == "cut" || victim == 0 {
						w.shut(2*lease, b)
						assert.ErrorContains(t, b.why(), "cannot reach a")
						assert.ErrorContains(t, b.why(), "Recover")
					}
					nodes[victim] = repair()
					w.serve(5*time.Second, nodes...)
				})
			})
		}
	}
}
