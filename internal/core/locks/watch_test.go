package locks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

func (n *node) watch(name string) *Query {
	q := &Query{Observer: new(counter)}
	n.do(func() { n.Watch(q, name) })
	n.c.deliver()
	return q
}

func TestAQuietWatchSendsNothingAndLeavesNothing(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		y.lock("a")
		q := x.watch("a")
		c.run(5 * time.Second)
		y.deaf = true
		room := x.links.SpareCapacity(y.self)
		c.run(5 * time.Second)
		require.Equal(t, room, x.links.SpareCapacity(y.self))
		require.EqualValues(t, 1, *q.Observer.(*counter))
		y.deaf = false
		x.do(func() { x.EndQuery(q) })
		c.deliver()
		for _, n := range c.nodes {
			require.Empty(t, n.posts)
			require.Empty(t, n.watches)
		}
	})
}

func TestABusyNameHasOneAnswerOnItsWay(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		y.lock("a").release()
		q := x.watch("a")
		x.deaf = true
		room := y.links.SpareCapacity(x.self)
		for range 100 {
			y.lock("a").release()
		}
		last := y.lock("a")
		require.GreaterOrEqual(t, y.links.SpareCapacity(x.self), room-3)
		x.deaf = false
		c.deliver()
		require.Equal(t, last.Fence(), q.Report().Entries[0].Fence)
	})
}

func TestAWatchNeverGoesBackToAnEarlierHolder(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, z *node) {
		q := x.watch("a")
		tell := func(from *node, entries ...entry) {
			x.do(func() { x.onChange(q.watch, from.self, answer{entries: entries}) })
		}
		tell(y, entry{key: "a", mode: 2, fence: 1})
		tell(z, entry{key: "a", mode: 2, fence: 2})
		require.Equal(t, []string{"z holds a"}, summary(q))
		tell(z)
		require.Empty(t, summary(q))
	})
}

func TestAnAnswerWaitsForRoom(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		c := newCluster(t, kind, 2, Config{Backlog: 16, Window: 4})
		x, y := c.nodes[0], c.nodes[1]
		var readers []*call
		for range 5 {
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
	z.deaf = true
	q := x.inspect("s")
	c.run(300 * time.Millisecond)
	z.deaf = false
	c.deliver()
	require.Equal(t, []string{"z holds s"}, summary(q))
}
