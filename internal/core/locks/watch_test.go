package locks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/wire"
)

func (n *node) watch(name string) *Query {
	q := &Query{Observer: new(counter)}
	n.do(func() { n.Watch(q, name) })
	n.c.deliver()
	return q
}

func TestAnIdleWatchSendsNothingAndLeavesNothing(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		y.lock("a")
		q := x.watch("a")
		c.run(5 * time.Second)
		y.stalled = true
		capacity := x.links.SpareCapacity(y.self)
		c.run(5 * time.Second)
		require.Equal(t, capacity, x.links.SpareCapacity(y.self))
		require.EqualValues(t, 1, *q.Observer.(*counter))
		y.stalled = false
		x.do(func() { x.EndQuery(q) })
		c.deliver()
		for _, n := range c.nodes {
			require.False(t, n.server.HasSubscribers())
			require.Empty(t, n.watcher.watches)
		}
	})
}

func TestABusyNameHasOneAnswerOnItsWay(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		y.lock("a").release()
		q := x.watch("a")
		x.stalled = true
		capacity := y.links.SpareCapacity(x.self)
		for range 100 {
			y.lock("a").release()
		}
		last := y.lock("a")
		require.GreaterOrEqual(t, y.links.SpareCapacity(x.self), capacity-3)
		x.stalled = false
		c.deliver()
		require.Equal(t, last.Fence(), q.Report().Entries[0].Fence)
	})
}

func TestAWatchNeverGoesBackToAnEarlierHolder(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, z *node) {
		q := x.watch("a")
		answer := func(from *node, fences ...int64) {
			x.do(func() {
				const id = 1 // The watch is the node's first subscription.
				for _, fence := range fences {
					x.client.Receive(from.self, queries.Part{ID: id, Item: RequestItem{Key: "a", Mode: algo.Exclusive, Fence: fence}})
				}
				x.client.Receive(from.self, queries.End{ID: id})
			})
		}
		answer(y, 1)
		answer(z, 2)
		require.Equal(t, []string{"z holds a"}, summary(q))
		answer(z)
		require.Empty(t, summary(q))
	})
}

func TestAnAnswerWaitsForCapacity(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		c := newCluster(t, kind, 2, Config{Backlog: 16, Window: 4})
		x, y := c.nodes[0], c.nodes[1]
		var readers []*call
		for range 10 {
			readers = append(readers, y.read("a"))
		}
		q := x.watch("a")
		require.Nil(t, q.Report())
		for _, r := range readers[1:] {
			r.release()
		}
		c.run(lease)
		require.Equal(t, []string{"y holds a"}, summary(q))
		require.Zero(t, c.marks["delivery: a queue overflows"])
	})
}

func TestInspectWaitsForALateHolderOfASemaphore(t *testing.T) {
	c := newCluster(t, wire.RicartAgrawala, 3, Config{})
	x, z := c.nodes[0], c.nodes[2]
	z.enter("s", MaxLimit)
	c.run(5 * time.Second)
	z.stalled = true
	q := x.inspect("s")
	c.run(300 * time.Millisecond)
	z.stalled = false
	c.deliver()
	require.Equal(t, []string{"z holds s"}, summary(q))
}
