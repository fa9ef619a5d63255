package locks

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/wire"
)

// oneFails checks that one of the waiters fails within a second and no other ever does, and returns it.
func oneFails(c *cluster, waiters ...*call) *call {
	c.t.Helper()
	are(c.t, Waiting, waiters...)
	c.run(time.Second)
	require.Len(c.t, having(Deadlock, waiters), 1)
	c.run(5 * time.Second)
	require.Len(c.t, having(Waiting, waiters), len(waiters)-1)
	return having(Deadlock, waiters)[0]
}

func noneFails(c *cluster, waiters ...*call) {
	c.t.Helper()
	c.run(5 * time.Second)
	are(c.t, Waiting, waiters...)
}

func TestOnePhilosopherGivesUp(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		for _, table := range []struct{ nodes, size int }{{1, 2}, {1, 5}, {2, 2}, {3, 2}, {3, 7}, {5, 5}, {3, 100}} {
			c := newCluster(t, kind, table.nodes, Config{})
			fork := func(i int) string { return fmt.Sprint("fork", i%table.size) }
			var left, right []*call
			for i := range table.size {
				left = append(left, c.nodes[i%table.nodes].lock(fork(i)))
			}
			c.jitter = 50 * time.Millisecond
			for i, r := range left {
				c.run(70 * time.Millisecond)
				right = append(right, r.lock(fork(i+1)))
			}
			victim := oneFails(c, right...)
			position := slices.Index(right, victim)
			var want []Link
			for i := position; i < position+table.size; i++ {
				want = append(want, Link{Node: left[i%table.size].node.name, Keeps: fork(i), Wants: fork(i + 1)})
			}
			require.Equal(t, want, victim.Cycle())
			require.EqualValues(t, 1, victim.node.Meter().Deadlocks)

			left[position].release()
			c.run(time.Second)
			are(t, Held, right[(position+table.size-1)%table.size])
			c.drain()
		}
	})
}

func TestReenteringFailsAtOnce(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, _, _ *node) {
		inner := x.lock("a").nest(Spec{Name: "b", Shared: true}).nest(Spec{Names: []string{"c", "d"}}).nest(Spec{Name: "s", Limit: 2})
		require.Equal(t, []Link{{"x", "a", "a"}}, inner.lock("a").Cycle())
		require.Equal(t, []Link{{"x", "d", "d"}}, inner.nest(Spec{Names: []string{"0", "d"}}).Cycle())
		are(t, Deadlock, inner.lock("b"), inner.lock("c"), inner.nest(Spec{Name: "b", Shared: true}))
		are(t, Refused, inner.nest(Spec{Name: "a", Try: true}))
		second := inner.nest(Spec{Name: "s", Limit: 2})
		are(t, Held, second, inner.lock("s"))
		are(t, Deadlock, second.nest(Spec{Name: "s", Limit: 2}))
	})
}

func TestAHoldThatHasEndedIsNotReentered(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, _, _ *node) {
		released, expired := x.lock("a"), x.lock("b")
		released.release()
		x.do(func() { x.ExpireAt(&expired.Request, c.now) })
		are(t, Held, released.lock("a"), expired.lock("b"))

		x.leaseFor(lease)
		evicted := x.lock("c")
		x.do(func() { x.Evict(Target{}) })
		are(t, Waiting, evicted.lock("c"))
	})
}

func TestACyclePassesThroughOuterHolds(t *testing.T) {
	onThree(t, func(_ *testing.T, c *cluster, x, y, _ *node) {
		one, other := x.lock("a").lock("1").lock("2"), y.lock("b").lock("3")
		oneFails(c, one.lock("b"), other.lock("a"))
	})
}

func TestAReleasedHoldBreaksTheChain(t *testing.T) {
	onThree(t, func(_ *testing.T, c *cluster, x, y, _ *node) {
		middle, other := x.lock("a").lock("1"), y.lock("b")
		waiters := []*call{middle.lock("b"), other.lock("a")}
		middle.release()
		noneFails(c, waiters...)
	})
}

func TestWaitersBehindACycleDoNotFail(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		a, b, bystander := x.lock("a"), y.lock("b"), z.lock("c")
		waiters := []*call{a.lock("b"), b.lock("a")}
		for range 20 {
			z.lock("busy").release() // The bystander's wait would come last, and so be chosen.
		}
		behind := []*call{bystander.lock("a"), x.lock("c"), y.lock("d").lock("c")}
		oneFails(c, waiters...)
		are(t, Waiting, behind...)
	})
}

func TestSeparateCyclesEachLoseOneWaiter(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		var pairs [][]*call
		for i := range 200 {
			a, b := x.lock(fmt.Sprint("a", i)), y.lock(fmt.Sprint("b", i))
			pairs = append(pairs, []*call{a.lock(b.Name()), b.lock(a.Name())})
		}
		c.run(time.Second)
		for _, pair := range pairs {
			require.Len(t, having(Deadlock, pair), 1)
		}
	})
}

func TestOneFailureMayEndSeveralCycles(t *testing.T) {
	onThree(t, func(_ *testing.T, c *cluster, x, _, _ *node) {
		a, b, third := x.lock("a"), x.lock("b"), x.lock("c")
		oneFails(c, a.lock("b"), b.lock("a"), third.lock("b"), a.lock("c"))
	})
}

func TestACycleThroughLockAllFailsTheNestedWaiter(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		for range 20 {
			y.lock("busy").release()
		}
		b := x.lock("b")
		all, nested := y.lockAll("a", "b"), b.lock("a")
		require.Equal(t, []Link{{"x", "b", "a"}, {"y", "a", "b"}}, oneFails(c, all, nested).Cycle())
	})
}

func TestReadersAreInACycleOnlyWithWriters(t *testing.T) {
	onThree(t, func(_ *testing.T, c *cluster, x, y, z *node) {
		z.read("a")
		a, b := x.read("a"), y.lock("b")
		oneFails(c, a.nest(Spec{Name: "b", Shared: true}), b.lock("a"))
	})
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		a, b := x.read("a"), y.lock("b")
		writer := z.lock("a")
		waiters := []*call{a.lock("b"), b.nest(Spec{Name: "a", Shared: true})}
		noneFails(c, waiters...)
		writer.release()
		are(t, Held, waiters[1])
	})
}

func TestASemaphoreIsInACycleOnlyIfEverySlotIs(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		first, second, a := x.enter("s", 2), y.enter("s", 2), z.lock("a")
		waiters := []*call{first.lock("a"), a.nest(Spec{Name: "s", Limit: 2})}
		noneFails(c, waiters...)
		y.lock("elsewhere")
		waiters = append(waiters, second.lock("elsewhere"))
		noneFails(c, waiters...)
		cycle := oneFails(c, append(waiters, second.lock("a"))...).Cycle()
		require.Len(t, cycle, 2)
		require.ElementsMatch(t, []string{"a", "s"}, []string{cycle[0].Wants, cycle[1].Wants})
	})
}

// Each half of the cycle is reported truly, but the first is gone before the second begins.
func TestAnswersFromDifferentMomentsMakeNoCycle(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		a, b, third := x.lock("a"), y.lock("b"), z.lock("c")
		for range 20 {
			x.lock("busy").release()
		}
		z.lock("b")
		x.lock("c")
		x.lock("a")
		waiter, gone := a.lock("b"), b.lock("c")
		c.run(time.Second)
		z.stalled = true
		c.run(searchPause)
		require.Equal(t, 1, x.client.Len())
		gone.release()
		late := third.lock("a")
		z.stalled = false
		noneFails(c, waiter, late)
	})
}

// The same, but the half that begins late is the searcher's own.
func TestAWaitYoungerThanTheSearchMakesNoCycle(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		a, b := x.lock("a"), y.lock("b")
		z.lock("b")
		z.lock("c")
		x.lock("d").lock("c")
		gone := b.lock("a")
		for range 50 {
			x.lock("busy").release()
		}
		c.run(time.Second)
		z.stalled = true
		c.run(searchPause)
		require.Equal(t, 1, x.client.Len())
		gone.release()
		x.lock("a")
		late := a.lock("b")
		z.stalled = false
		noneFails(c, late)
	})
}

// In the new view z has the index that y had, and fewer tickets.
func TestAMembersNewestTicketIsForgottenWithTheView(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		a, b, third := x.lock("a"), y.lock("b"), z.lock("c")
		gone := b.lock("c")
		for _, n := range []*node{z, y, y, x, x, x} {
			for range 20 {
				n.lock("busy").release()
			}
		}
		x.lock("a")
		y.lock("b")
		waiter := a.lock("b")
		c.run(time.Second)
		z.stalled = true
		c.run(searchPause)
		require.Equal(t, 1, x.client.Len())
		c.changeView(x, z, y)
		gone.release()
		z.lock("c")
		late := third.lock("a")
		z.stalled = false
		noneFails(c, waiter, late)
	})
}

func TestACycleIsFoundDespiteTrouble(t *testing.T) {
	onThree(t, func(_ *testing.T, c *cluster, x, y, z *node) {
		a, b := x.lock("a"), y.lock("b")
		waiters := []*call{a.lock("b"), b.lock("a")}
		c.run(searchPause)
		c.changeView(z, y, x)
		oneFails(c, waiters...)
	})
	onThree(t, func(_ *testing.T, c *cluster, x, _, z *node) {
		a, b := x.lock("a"), x.lock("b")
		z.stalled = true
		oneFails(c, a.lock("b"), b.lock("a"))
	})
}

func TestWaitsThatKeepNothingWantedDoNotHideACycle(t *testing.T) {
	onThree(t, func(_ *testing.T, c *cluster, x, y, z *node) {
		z.lock("hot")
		for i := range queries.MaxItems {
			x.lock(fmt.Sprint(i)).lock("hot")
		}
		a, b := x.lock("a"), y.lock("b")
		oneFails(c, a.lock("b"), b.lock("a"))
	})
}

func TestMoreCyclesThanFitInAnAnswerAllEnd(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		c := newCluster(t, kind, 2, Config{Backlog: 64, Window: 8})
		var waiters []*call
		for i := range 50 {
			a, b := c.nodes[0].lock(fmt.Sprint("a", i)), c.nodes[1].lock(fmt.Sprint("b", i))
			waiters = append(waiters, a.lock(b.Name()), b.lock(a.Name()))
		}
		c.run(10 * time.Second)
		require.Len(t, having(Deadlock, waiters), 50)
	})
}

func TestCodeThatDoesNotNestPaysNothing(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		x.lock("b")
		x.enter("s", 1)
		waiters := []*call{y.lock("b"), z.lockAll("a", "b"), y.enter("s", 1)}
		c.run(lease)
		sent := c.batches
		for _, n := range c.nodes {
			require.Equal(t, forever, n.deadline())
		}
		noneFails(c, waiters...)
		require.Equal(t, sent, c.batches)
	})
}
