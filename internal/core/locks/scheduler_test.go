package locks

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

func TestLocalCallersAreServedInOrder(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, _, _ *node) {
		calls := []*call{x.lock("a"), x.lock("a"), x.read("a"), x.lock("a"), x.read("a")}
		for i, r := range calls {
			are(t, Held, r)
			are(t, Waiting, calls[i+1:]...)
			require.Equal(t, Held, r.release())
			require.Equal(t, Released, r.release())
		}
	})
}

func TestNamesAreIndependent(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, _ *node) {
		are(t, Held, x.enter("a", 1), x.lock("a"), y.lock("A"))
		are(t, Held, y.lock(gateKey("a")), y.lock(slotKey("a", 0)), x.lock("\xff"), y.lock(lockKey("\xff")))
	})
}

func TestLocalCallersCannotStarveAnotherNode(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, _ *node) {
		first, second := x.lock("a"), x.lock("a")
		other := y.lock("a")
		first.release()
		are(t, Held, other)
		other.release()
		are(t, Held, second)
	})
}

func TestGreedyNodesShareEvenly(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		for range 100 {
			x.lock("a")
		}
		y.lock("a")
		z.lock("a")
		shares := map[string]int{}
		for range 300 {
			holder := c.grants[len(c.grants)-1]
			shares[holder.node.name]++
			holder.release()
			holder.node.lock("a")
		}
		require.Equal(t, map[string]int{"x": 100, "y": 100, "z": 100}, shares)
	})
}

func TestLockingAgainSendsNothing(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		x.lock("a").release()
		x.read("b").release()
		y.read("b").release()
		sent := c.batches
		are(t, Held, x.start(Spec{Name: "a"}), x.start(Spec{Name: "b", Shared: true}), y.start(Spec{Name: "b", Shared: true}))
		require.Equal(t, sent, c.batches)
	})
}

func TestAWaitingWriterKeepsNewReadersOut(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, z *node) {
		readers := []*call{x.read("a"), x.read("a"), y.read("a")}
		are(t, Held, readers...)
		writer := z.lock("a")
		late := []*call{x.read("a"), y.read("a"), z.read("a")}
		for _, r := range readers {
			are(t, Waiting, writer)
			r.release()
			are(t, Waiting, late...)
		}
		are(t, Held, writer)
		writer.release()
		are(t, Held, late...)
	})
}

func TestOverlappingReadersCannotStarveAWriter(t *testing.T) {
	for writerAt := range 3 {
		onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
			readers := []*call{x.read("a"), y.read("a")}
			writer := c.nodes[writerAt].lock("a")
			for range 2 {
				for _, r := range having(Held, readers) {
					readers = append(readers, r.node.read("a"))
					r.release()
				}
			}
			are(t, Held, writer)
		})
	}
}

func TestReadersQueuedTogetherEnterTogether(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, z *node) {
		own := x.lock("a")
		readers := []*call{x.read("a"), x.read("a"), x.read("a")}
		first := y.lock("a")
		own.release()
		second := z.lock("a")
		first.release()
		if second.State() == Held {
			second.release()
		}
		are(t, Held, readers...)
	})
}

func TestReadersJoinOnceTheWriterGivesUp(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, _ *node) {
		x.read("a")
		writer := y.lock("a")
		late := x.read("a")
		are(t, Waiting, late)
		writer.release()
		are(t, Held, late)
	})
}

func TestATryNeverQueues(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, z *node) {
		holder, reader := x.try("a"), z.read("b")
		are(t, Held, holder, reader)
		are(t, Refused, x.try("a"), y.try("a"), y.try("b"), z.try("b"))
		holder.release()
		are(t, Held, y.try("a"))
		require.EqualValues(t, 2, y.Meter().Refusals)
	})
}

func TestOneOfSimultaneousTriesWins(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, _, _, _ *node) {
		for round := range 200 {
			var tries []*call
			for _, i := range c.random.Perm(6) {
				tries = append(tries, c.nodes[i%3].start(Spec{Name: fmt.Sprint(round % 20), Try: true}))
				c.step()
			}
			c.deliver()
			require.Len(t, having(Refused, tries), 5)
			require.Len(t, having(Held, tries), 1)
			having(Held, tries)[0].release()
		}
	})
}

func TestATryOutlastsAViewChange(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		z.lock("a").release()
		z.stalled = true
		try := x.try("a")
		c.run(3 * lease)
		are(t, Waiting, try)
		c.changeView(x, y)
		are(t, Held, try)
	})
}

func TestATryWithoutALeaseGivesUpWithinTwoLeases(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, _, _ *node) {
		x.leaseFor(0)
		try, wait := x.try("a"), x.lock("b")
		c.run(lease)
		are(t, Waiting, try)
		c.run(lease - time.Millisecond)
		are(t, NoQuorum, try)
		are(t, Waiting, wait)
	})
}

func TestCancellingAtAnyStepLeavesNothing(t *testing.T) {
	specs := []Spec{{Name: "a"}, {Name: "a", Shared: true}, {Name: "a", Try: true}, {Names: []string{"a", "b"}}, {Name: "a", Limit: 2}}
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		for _, spec := range specs {
			for steps, more := 0, true; more; steps++ {
				c := newCluster(t, kind, 3, Config{})
				x, y, z := c.nodes[0], c.nodes[1], c.nodes[2]
				before := []*call{y.lock("a"), y.read("b"), y.enter("a", 2), z.enter("a", 2)}
				r := x.start(spec)
				for i := 0; i < steps && more; i++ {
					if !c.step() {
						if more = len(before) > 0; more {
							before[0].end()
							before = before[1:]
						}
					}
				}
				r.end()
				for _, h := range before {
					h.end()
				}
				c.deliver()
				require.Empty(t, x.table.all, "%+v after %d steps", spec, steps)
				are(t, Held, z.try("a"), z.try("b"), y.enter("a", 2), z.enter("a", 2))
			}
		}
	})
}

func TestTheNextWaiterOutlivesACancelledOne(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, _ *node) {
		holder := y.lock("a")
		reader, writer := x.read("a"), x.lock("a")
		require.Equal(t, Waiting, reader.release())
		holder.release()
		are(t, Held, writer)
		are(t, Waiting, y.read("a"))
	})
}

func TestCloseFailsOnlyWaits(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, _ *node) {
		holder := x.lock("b")
		waiters := []*call{x.lock("b"), x.lockAll("a", "b")}
		x.do(x.Close)
		are(t, Aborted, waiters...)
		are(t, Held, holder, y.lock("a"))
	})
}
