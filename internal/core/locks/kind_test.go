package locks

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

func TestLockAllIsAllOrNothing(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, z *node) {
		last := y.lock("c")
		all := x.lockAll("c", "a", "b", "a")
		are(t, Waiting, all)
		last.release()
		are(t, Held, all)
		are(t, Refused, z.try("a"), z.try("b"), z.try("c"))
		all.release()
		are(t, Held, z.try("a"), z.try("b"), z.try("c"))
	})
}

func TestLockAllInOppositeOrdersNeverDeadlocks(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		for range 50 {
			calls := []*call{
				x.start(Spec{Names: []string{"a", "b"}}), y.start(Spec{Names: []string{"b", "c"}}),
				z.start(Spec{Names: []string{"c", "a"}}), x.start(Spec{Names: []string{"c", "b", "a"}}),
			}
			for range calls {
				c.deliver()
				require.Len(t, having(Held, calls), 1)
				having(Held, calls)[0].end()
			}
		}
	})
}

func TestLockAllStartsAgainWhenAPartIsLost(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		last := y.lock("b")
		all := x.lockAll("a", "b")
		x.leaseFor(0)
		c.changeView(y, z)
		first := z.lock("a")
		are(t, Held, first)
		last.release()
		c.changeView(x, y, z)
		x.leaseFor(forever)
		c.deliver()
		are(t, Waiting, all)
		first.release()
		are(t, Held, all)
	})
}

func TestASemaphoreIsFullWhileAnybodyWaits(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		for _, limit := range []int{1, 2, 5} {
			c := newCluster(t, kind, 3, Config{})
			var calls []*call
			for range 400 {
				for range 1 + c.random.IntN(3) {
					if i := c.random.IntN(2*limit + 4); i < len(calls) {
						calls[i].end()
						calls = append(calls[:i], calls[i+1:]...)
					} else {
						calls = append(calls, c.nodes[c.random.IntN(3)].start(Spec{Name: "s", Limit: limit}))
					}
					c.step()
				}
				c.deliver()
				require.Len(t, having(Held, calls), min(limit, len(calls)))
			}
			c.drain()
		}
	})
}

func TestDifferingLimitsAdmitNoMoreThanTheLargest(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, z *node) {
		small := x.enter("s", 1)
		are(t, Held, small, y.enter("s", 3), z.enter("s", 3))
		next := []*call{y.enter("s", 1), z.enter("s", 3)}
		are(t, Waiting, next...)
		small.release()
		are(t, Held, next[0])
		are(t, Waiting, next[1])
	})
}

func TestAWaiterKeepsOutNobodyWithAHigherLimit(t *testing.T) {
	for i := range 27 {
		onThree(t, func(t *testing.T, c *cluster, _, _, _ *node) {
			first, second, third := c.nodes[i%3], c.nodes[i/3%3], c.nodes[i/9]
			holder, waiter := first.enter("s", 1), second.enter("s", 1)
			are(t, Held, holder, third.enter("s", 4), third.enter("s", 4), first.enter("s", 4))
			fifth := third.enter("s", 4)
			are(t, Waiting, waiter, fifth)
			fifth.release()
			holder.release()
			are(t, Held, waiter)
		})
	}
}

func TestNobodyWaitsWhileASlotWithinItsLimitIsFree(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, _, _, _ *node) {
		var calls []*call
		for range 1000 {
			for range 1 + c.random.IntN(3) {
				if i := c.random.IntN(10); i < len(calls) {
					calls[i].end()
					calls = slices.Delete(calls, i, i+1)
				} else {
					calls = append(calls, c.nodes[c.random.IntN(3)].start(Spec{Name: "s", Limit: 1 + c.random.IntN(4)}))
				}
				c.step()
			}
			c.deliver()
			for _, r := range having(Waiting, calls) {
				for slot := range r.spec.Limit {
					has := func(h *call) bool { return h.firstTicket().lock.key == slotKey("s", slot) }
					require.True(t, slices.ContainsFunc(having(Held, calls), has), "slot %d is free, and %+v waits", slot, r.spec)
				}
			}
		}
	})
}

func TestLockAllSaysWhichNameItAwaited(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, _ *node) {
		y.lock("b")
		all := x.lockAll("c", "b", "a")
		all.release()
		require.Equal(t, "b", all.Awaited())
		require.Equal(t, "e", x.lock("e").nest(Spec{Names: []string{"d", "e"}}).Awaited())
	})
}

func TestTheSlotsOfADroppedNodeComeBack(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		are(t, Held, z.enter("s", 3), z.enter("s", 3), y.enter("s", 3))
		waiters := []*call{x.enter("s", 3), y.enter("s", 3), x.enter("s", 3)}
		z.stalled = true
		z.leaseFor(0)
		c.changeView(x, y)
		require.Len(t, having(Held, waiters), 2)
	})
}

func TestTheLargestSemaphoreFills(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, _ *node) {
		var last *call
		for range MaxLimit {
			last = x.enter("s", MaxLimit)
			are(t, Held, last)
		}
		waiter := y.enter("s", MaxLimit)
		are(t, Waiting, waiter)
		last.release()
		are(t, Held, waiter)
	})
}
