package ricartagrawala_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/harness/algotest"
	"github.com/peerlock/peerlock/internal/testkit/race"
	"github.com/peerlock/peerlock/lamport"
)

// settleWithout delivers every message that is neither to nor from one member.
func settleWithout(c *algotest.Cluster, unreported int) {
	for {
		at := slices.IndexFunc(c.InFlight, func(l algotest.Letter) bool { return l.From != unreported && l.To != unreported })
		if at < 0 {
			return
		}
		c.Deliver(c.InFlight[at].From, c.InFlight[at].To)
	}
}

// useWithout has member i use a name while another is silent, and returns how many ticks it waited.
func useWithout(t *testing.T, c *algotest.Cluster, i, unreported int, name string) (ticks int) {
	c.Acquire(i, name, algo.Exclusive, false)
	for settleWithout(c, unreported); !c.Members[i].Holds(name); settleWithout(c, unreported) {
		ticks++
		require.Less(t, ticks, 10, "member %d waits for the silent member %d", i, unreported)
		c.Tick(i, algo.Short)
	}
	c.Release(i, name)
	return ticks
}

func requestsTo(c *algotest.Cluster, member int) (count int) {
	for _, l := range c.Sent {
		if l.To == member && l.Kind == algo.Request {
			count++
		}
	}
	return count
}

func TestASilentMemberHoldsEachOtherUpOnceAtMost(t *testing.T) {
	for size := 3; size <= 9; size++ {
		for unreported := range size {
			c := algotest.New(t, create, algo.Config{Members: algotest.Names(size), Cache: 4})
			for i := range algo.Everyone(size).Without(unreported).All() {
				require.LessOrEqual(t, useWithout(t, c, i, unreported, fmt.Sprint("first", i)), 2)
				asked := requestsTo(c, unreported)
				for n := range 8 {
					require.Zero(t, useWithout(t, c, i, unreported, fmt.Sprint(i, "/", n)))
				}
				require.Equal(t, asked, requestsTo(c, unreported))
			}
		}
	}
}

func TestALateMemberIsUsedAgainOnlyOnceItIsQuick(t *testing.T) {
	c := algotest.New(t, create, algo.Config{Members: algotest.Names(3), Cache: 4})
	require.Equal(t, 2, useWithout(t, c, 0, 1, "first"))
	for n := range 10 { // It answers every trial, but after the short timer.
		c.Tick(0, algo.Sweep)
		require.Zero(t, useWithout(t, c, 0, 1, fmt.Sprint("trial", n)))
		c.Tick(0, algo.Short)
		c.Settle()
		require.Zero(t, useWithout(t, c, 0, 1, fmt.Sprint("after", n)))
	}
	require.Equal(t, 1+10, requestsTo(c, 1))

	c.Tick(0, algo.Sweep)
	c.Use(0, "passed", algo.Exclusive)
	c.Sent = nil
	c.Use(0, "last", algo.Exclusive)
	require.Equal(t, []int{1, 0}, []int{requestsTo(c, 1), requestsTo(c, 2)})
}

func TestCallersWhoGiveUpEarlyStillTeachWhoIsSlow(t *testing.T) {
	c := algotest.New(t, create, algo.Config{Members: algotest.Names(3), Cache: 4})
	c.Acquire(0, "x", algo.Exclusive, false)
	c.Tick(0, algo.Short)
	c.Release(0, "x")
	require.Zero(t, useWithout(t, c, 0, 1, "y"))
}

func TestALongWaitForAHolderAsksNobodyElseAndRunsNoTimer(t *testing.T) {
	c := algotest.New(t, create, algo.Config{Members: algotest.Names(3), Cache: 4})
	c.Acquire(0, "x", algo.Exclusive, false)
	c.Settle()
	c.Acquire(1, "x", algo.Exclusive, false)
	c.Wait(algo.Short, algo.Sweep)
	require.Zero(t, requestsTo(c, 2))
	require.True(t, c.Members[0].Machine.Contended("x"))
}

func TestANameInUseCostsNoMessageAndAnIdleOneLeavesNothing(t *testing.T) {
	c := algotest.New(t, create, algo.Config{Members: algotest.Names(3), Cache: 4})
	c.Use(0, "x", algo.Exclusive)
	for range 10 {
		c.Tick(0, algo.Sweep)
		c.Use(0, "x", algo.Exclusive)
	}
	require.Len(t, c.Sent, 2)
	c.Wait(algo.Short, algo.Sweep)
	require.Len(t, c.Sent, 3)
	for _, m := range c.Members {
		require.Zero(t, m.Machine.State())
	}
}

// A pair is the second and the first member of two, with none of the checks of algotest, which visit every name.
type pair struct {
	asker, witness algo.Algorithm
	asks, answers  algo.Effects
	messages       int
}

func newPair(held []algo.Claim) *pair {
	const cache = 1 << 14 // As in a node.
	p := new(pair)
	p.asker = create(algo.Config{Self: 1, Members: algotest.Names(2), Clock: new(lamport.Clock), Cache: cache, Held: held, Out: &p.asks})
	p.witness = create(algo.Config{Members: algotest.Names(2), Clock: new(lamport.Clock), Cache: cache, Out: &p.answers})
	return p
}

func (p *pair) exchange(t testing.TB) {
	carry := func(out *algo.Effects, from int, to algo.Algorithm) {
		for _, e := range out.Sent {
			if err := to.Receive(from, e.Message); err != nil {
				t.Fatal(err)
			}
		}
		p.messages += len(out.Sent)
		out.Sent, out.Granted = out.Sent[:0], out.Granted[:0]
	}
	carry(&p.asks, 1, p.witness)
	carry(&p.answers, 0, p.asker)
}

func (p *pair) use(t testing.TB, name string) {
	p.asker.Acquire(name, algo.Exclusive, false)
	if p.exchange(t); len(p.asks.Granted) != 1 {
		t.Fatalf("%q takes more than a round trip", name)
	}
	p.asker.Release(name)
}

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAMillionNamesLeaveFewRecords(t *testing.T) {
	race.SkipLongPureTest(t)
	before, p := heap(), newPair(nil)
	p.exchange(t)
	for n := range 1_000_000 {
		p.use(t, fmt.Sprint("orders/", n))
	}
	grown := heap() - before
	t.Logf("%d KiB", grown>>10)
	require.Less(t, grown, int64(16<<20))
	require.LessOrEqual(t, p.witness.State().Busy, p.asker.State().Idle+1)
}

func TestAViewStartsWithOneMessageHoweverManyNamesAreHeld(t *testing.T) {
	held := make([]algo.Claim, 100_000)
	for n := range held {
		held[n] = algo.Claim{Name: fmt.Sprint(n), Mode: algo.Exclusive}
	}
	p := newPair(held)
	require.Len(t, p.asks.Sent, 1)
	p.exchange(t)
	p.witness.Acquire("7", algo.Exclusive, false)
	require.Empty(t, p.answers.Granted)
	p.witness.Release("7")

	for _, c := range held[1:] {
		p.asker.Release(c.Name)
	}
	p.asker.Tick(algo.Sweep)
	p.exchange(t)
	require.Less(t, p.messages, 10)
	p.witness.Acquire("0", algo.Exclusive, false)
	p.witness.Acquire("7", algo.Exclusive, false)
	require.Equal(t, []string{"7"}, p.answers.Granted)
}

func BenchmarkNewName(b *testing.B) {
	names, p := make([]string, 1<<16), newPair(nil)
	for n := range names {
		names[n] = fmt.Sprint("orders/", n)
	}
	p.exchange(b)
	b.ReportAllocs()
	for n := 0; b.Loop(); n++ {
		p.use(b, names[n%len(names)])
	}
}
