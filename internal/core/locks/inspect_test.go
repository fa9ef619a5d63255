package locks

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

type counter int

func (c *counter) Changed() { *c++ }

func (n *node) inspect(name string) *Query {
	q := &Query{Observer: new(counter)}
	n.do(func() { n.Inspect(q, name, time.Second) })
	n.c.deliver()
	return q
}

// summary returns each entry as its node, state and name.
func summary(q *Query) (lines []string) {
	for _, e := range q.Report().Entries {
		lines = append(lines, e.Node+[]string{" holds ", " reserves ", " blocks ", " waits for "}[e.State]+e.Name)
	}
	return lines
}

func TestInspectFindsHoldersAndWaiters(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		y.lock("other")
		holder := y.read("a")
		c.run(time.Second)
		z.lock("a")
		c.run(time.Second)
		x.lock("a")
		c.run(time.Second)
		for _, n := range c.nodes {
			stats, lamport := n.Meter(), n.clock.Now()
			require.Equal(t, &Report{Entries: []Entry{
				{Node: "y", Name: "a", Mode: algo.Shared, State: Holds, For: 3 * time.Second, Fence: holder.Fence()},
				{Node: "z", Name: "a", Mode: algo.Exclusive, State: Waits, For: 2 * time.Second},
				{Node: "x", Name: "a", Mode: algo.Exclusive, State: Waits, For: time.Second},
			}}, n.inspect("a").Report())
			require.Equal(t, stats, n.Meter())
			require.Equal(t, lamport, n.clock.Now())
		}
		require.Empty(t, x.inspect("free").Report().Entries)
	})
}

func TestInspectListsEveryKindOfRequest(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		z.lock("lost")
		z.leaseFor(lease)
		c.run(lease)
		z.leaseFor(forever)
		x.lock("b")
		y.lockAll("b", "a")
		x.request(Spec{Name: "job", Try: true, Window: time.Minute}).release()
		for _, n := range []*node{x, y, z, y} {
			n.enter("s", 2)
			c.run(tick)
		}
		x.lock("\xff")
		semaphore := []string{"y holds s", "x holds s", "z waits for s", "y waits for s"}
		require.Equal(t, semaphore, summary(z.inspect("s")))
		require.Equal(t, append(append([]string{"y reserves a", "x holds b", "y waits for b", "x reserves job", "z blocks lost"},
			semaphore...), "x holds \xff"), summary(z.inspect("")))
		require.True(t, x.inspect("s").Report().Entries[0].Semaphore)
		require.False(t, y.inspect("\xff").Report().Entries[0].Semaphore)
	})
}

func TestInspectNamesWhoDidNotAnswer(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		y.read("a")
		z.read("a")
		z.stalled = true
		patient, hasty := x.inspect("a"), x.inspect("a")
		x.do(func() { x.EndQuery(hasty) })
		c.run(time.Second - tick)
		require.Nil(t, patient.Report())
		c.run(tick)
		z.stalled = false
		c.deliver()
		for _, q := range []*Query{patient, hasty} {
			require.Equal(t, []string{"z"}, x.EndQuery(q).Silent)
			require.Equal(t, []string{"y holds a"}, summary(q))
			require.EqualValues(t, 1, *q.Observer.(*counter))
		}
	})
}

func TestOnlyAThoroughInspectionWaitsForAMemberThatCannotHoldTheName(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		y.lock("a")
		z.stalled = true
		quick, thorough := x.inspect("a"), &Query{Thorough: true}
		x.do(func() { x.Inspect(thorough, "a", InspectTimeout) })
		c.run(InspectTimeout / 2)
		require.Equal(t, []string{"z"}, quick.Report().Silent)
		require.Nil(t, thorough.Report())
		z.stalled = false
		c.deliver()
		require.Empty(t, thorough.Report().Silent)
		require.Equal(t, []string{"y holds a"}, summary(thorough))
	})
}

func TestInspectOutlastsAViewChange(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		y.lock("a")
		z.stalled = true
		q := x.inspect("a")
		c.changeView(y, x)
		require.Empty(t, q.Report().Silent)
		require.Equal(t, []string{"y holds a"}, summary(q))
	})
}

func TestInspectInNoViewListsOnlyThisNode(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, _ *node) {
		y.lock("a")
		x.lock("a")
		y.stalled = true
		before := x.inspect("a")
		x.stand(func(s *wire.Standing) { s.View = nil })
		for _, q := range []*Query{before, x.inspect("a")} {
			require.True(t, q.Report().Alone)
			require.Equal(t, []string{" waits for a"}, summary(q))
		}
	})
}

func TestAListingIsBoundedAndPrefersHolders(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, _ *node) {
		for range MaxEntries {
			y.start(Spec{Name: "hot"})
		}
		require.False(t, x.inspect("").Report().Cut)
		for i := range MaxEntries - 1 {
			y.lock(fmt.Sprintf("%04d", i) + strings.Repeat("n", wire.MaxLockName-4))
		}
		r := x.inspect("").Report()
		require.True(t, r.Cut)
		require.Len(t, r.Entries, MaxEntries)
		require.Equal(t, Holds, r.Entries[MaxEntries-1].State)
	})
}

func TestInspectingNeverOverflowsAQueue(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		c := newCluster(t, kind, 2, Config{Backlog: 16, Window: 4})
		x, y := c.nodes[0], c.nodes[1]
		for i := range 20 {
			y.lock(fmt.Sprint(i))
		}
		c.run(time.Second)
		x.stalled = true
		first := x.inspect("")
		for range 50 {
			x.inspect("")
		}
		x.stalled = false
		c.run(2 * time.Second)
		require.True(t, first.Report().Cut)
		require.NotEmpty(t, first.Report().Entries)
		require.Zero(t, c.marks["delivery: a queue overflows"])
		c.drain()
	})
}
