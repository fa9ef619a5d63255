package locks

import (
	"fmt"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

// startOverview returns where the overview will be.
func (n *node) startOverview(prefix string) *Overview {
	result := new(Overview)
	n.do(func() { n.Overview(prefix, func(o *Overview) { *result = *o }) })
	return result
}

func (n *node) overview(prefix string) *Overview {
	o := n.startOverview(prefix)
	n.c.run(100 * time.Millisecond)
	return o
}

// listed returns each request of an overview as its member, state and name.
func listed(o *Overview) (lines []string) {
	for _, f := range o.Subjects {
		for _, r := range f.Item.Oldest {
			lines = append(lines, fmt.Sprint(f.Member, " ", r.State, " ", f.Item.Name))
		}
	}
	return lines
}

func matching(o *Overview) (holds, waits int) {
	for _, f := range o.Totals {
		holds, waits = holds+f.Item.MatchingHolds, waits+f.Item.MatchingWaits
	}
	return holds, waits
}

// holdMany takes names on a node that is alone in its view, each a microsecond after the last.
func (n *node) holdMany(count int) (calls []*call) {
	for i := range count {
		n.c.now += time.Microsecond
		calls = append(calls, n.start(Spec{Name: fmt.Sprint("k", i)}))
	}
	return calls
}

func TestAnOverviewShowsAnOldWaitWithItsYoungHolder(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		for i := range 2 * MaxRanked {
			y.lock(fmt.Sprint("old/", i))
			c.run(time.Millisecond)
		}
		y.lock("young")
		z.lock("young")
		o := x.overview("")
		require.ElementsMatch(t, []string{"y held young", "z waiting young"}, listed(o)[:2])
		require.Equal(t, []string{"y held old/0", "y held old/1"}, listed(o)[2:4])
		require.Len(t, listed(o), 2+MaxRanked)
		require.True(t, o.Truncated)
		holds, waits := matching(o)
		require.Equal(t, []int{2*MaxRanked + 1, 1}, []int{holds, waits})

		o = x.overview("old/99")
		require.Equal(t, []string{"y held old/99"}, listed(o))
		require.False(t, o.Truncated)
	})
}

func TestAnOverviewCountsAllWaitersAndListsTheOldest(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		for range 2 {
			x.enter("pool", 2)
		}
		for _, n := range slices.Concat(slices.Repeat([]*node{z}, 10), slices.Repeat([]*node{y}, 10)) {
			n.enter("pool", 2)
			c.run(time.Millisecond)
		}
		o := x.overview("")
		require.ElementsMatch(t, slices.Concat(slices.Repeat([]string{"x held pool"}, 2), slices.Repeat([]string{"z waiting pool"}, MaxListed)), listed(o))
		holders, waiters := 0, 0
		for _, f := range o.Subjects {
			require.True(t, f.Item.Semaphore)
			holders, waiters = holders+f.Item.Holders, waiters+f.Item.Waiters
		}
		require.Equal(t, []int{2, 20}, []int{holders, waiters})
	})
}

func TestAnOverviewWaitsForASilentMemberOnce(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		y.lock("a")
		z.stalled = true
		o := x.startOverview("")
		c.run(OverviewTimeout)
		require.Equal(t, []string{"z"}, o.Silent)
		require.Equal(t, []string{"y held a"}, listed(o))
	})
}

func TestAScanReadsALargeTableInStepsAndEachLockOnce(t *testing.T) {
	c := newCluster(t, wire.RicartAgrawala, 1, Config{})
	x := c.nodes[0]
	calls := x.holdMany(3 * scanStep)
	o := x.startOverview("")
	require.Equal(t, scanStep, x.scanner.queue[0].totals.MatchingHolds, "the first step")

	for _, r := range calls[:100] { // Each release moves a lock that has been read to where the scan has yet to come.
		r.end()
	}
	c.run(2 * scanPause)
	holds, _ := matching(o)
	require.Equal(t, 3*scanStep-100, holds)
	require.Equal(t, "x held k100", listed(o)[0])
	require.Empty(t, x.scanner.queue)
}

func TestScansAreSharedAndBounded(t *testing.T) {
	c := newCluster(t, wire.RicartAgrawala, 1, Config{})
	x := c.nodes[0]
	x.holdMany(scanStep + 1)
	var same []*Overview
	for range 2 * maxScans {
		same = append(same, x.startOverview(""))
	}
	require.Len(t, x.scanner.queue, 1)
	for i := 1; i < maxScans; i++ {
		x.startOverview(fmt.Sprint(i))
	}
	require.Equal(t, []string{"x"}, x.startOverview("one too many").Silent)
	c.run(time.Second)
	for _, o := range same {
		require.Len(t, listed(o), MaxRanked)
	}
}

func TestASlowAnswerStaysInItsView(t *testing.T) {
	c := newCluster(t, wire.RicartAgrawala, 3, Config{})
	x, y, z := c.nodes[0], c.nodes[1], c.nodes[2]
	c.changeView(y)
	y.holdMany(scanStep + 1)
	c.changeView(x, y, z)
	o := z.startOverview("")
	c.deliver()
	c.changeView(y, z) // The index that z had is in this view no more.
	c.run(time.Second)
	holds, _ := matching(o)
	require.Equal(t, scanStep+1, holds)
	require.Empty(t, o.Silent)
}

func TestAnOverviewKeepsABrokenDeadlockForAnHour(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		a, b := x.lock("a"), y.lock("b")
		a.lock("b")
		b.lock("a")
		c.run(time.Minute)
		cycles := z.overview("").Cycles
		require.Len(t, cycles, 1)
		require.ElementsMatch(t, []Link{{Node: "x", Keeps: "a", Wants: "b"}, {Node: "y", Keeps: "b", Wants: "a"}}, cycles[0].Item.Links)
		require.InDelta(t, time.Minute, cycles[0].Item.Age, float64(time.Second))
		require.Empty(t, z.overview("c").Cycles)
		c.run(cycleLifetime)
		require.Empty(t, z.overview("").Cycles)
	})
}

type someGuests []*Guest

func (g someGuests) Guests() iter.Seq[*Guest]  { return slices.Values(g) }
func (someGuests) PoorlyHeard() []wire.Hearing { return nil }

func manyGuests(count int) (guests someGuests) {
	for i := range count {
		guests = append(guests, &Guest{Name: fmt.Sprint("g", i)})
	}
	return guests
}

func TestAnOverviewListsTheBusiestGuests(t *testing.T) {
	guests := manyGuests(2000)
	x := newCluster(t, wire.RicartAgrawala, 1, Config{Surroundings: guests}).nodes[0]
	x.request(Spec{Names: []string{"a", "b", "c"}, Guest: guests[1500]})
	x.request(Spec{Name: "d", Guest: guests[1999]})
	x.request(Spec{Name: "a", Guest: guests[1999]})
	o := x.overview("")
	require.Equal(t, 2000, o.Totals[0].Item.Guests)
	require.Len(t, o.Guests, MaxGuestItems)
	require.Equal(t, []From[GuestItem]{{"x", GuestItem{"g1999", 1, 1}}, {"x", GuestItem{"g1500", 1, 0}}, {"x", GuestItem{Name: "g0"}}}, o.Guests[:3])
}

// BenchmarkOverview measures what an overview costs a member with 100,000 locks and 2,000 guests: the whole, the median of
// each overview's longest step, and the items in the result.
func BenchmarkOverview(b *testing.B) {
	guests := manyGuests(2000)
	c := newCluster(b, wire.RicartAgrawala, 1, Config{Surroundings: guests})
	x := c.nodes[0]
	for i := range 100_000 {
		c.now += time.Microsecond
		x.start(Spec{Name: fmt.Sprint("invoice/", i), Note: "a request from somewhere", Guest: guests[i%len(guests)]})
	}
	var o *Overview
	var longestSteps []time.Duration
	for b.Loop() {
		began := time.Now()
		o = x.startOverview("")
		longest := time.Since(began)
		for o.Totals == nil {
			c.now, began = c.now+scanPause, time.Now()
			x.do(func() {})
			longest = max(longest, time.Since(began))
		}
		longestSteps = append(longestSteps, longest)
	}
	slices.Sort(longestSteps)
	b.ReportMetric(float64(longestSteps[len(longestSteps)/2].Microseconds()), "µs/longest-step")
	b.ReportMetric(float64(len(o.Items())), "items")
}
