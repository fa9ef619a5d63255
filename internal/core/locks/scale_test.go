package locks

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/race"
	"github.com/peerlock/peerlock/internal/wire"
)

// holdMany has n take count names, starting from a number, and with no checks that would cost memory.
func holdMany(n *node, from, count int) []Request {
	requests := make([]Request, count)
	for start := 0; start < count; start += 1000 {
		n.do(func() {
			for i := start; i < min(start+1000, count); i++ {
				n.Acquire(&requests[i], Spec{Name: "invoice/" + strconv.Itoa(from+i)})
			}
		})
		n.c.deliver()
	}
	return requests
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAMillionNamesLeaveLittleBehind(t *testing.T) {
	race.SkipLongPureTest(t)
	const names = 1_000_000
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		before := heapInUse()
		c := newCluster(t, kind, 3, Config{})
		x := c.nodes[0]
		for from := 0; from < names; from += 1000 {
			requests := holdMany(x, from, 1000)
			x.do(func() {
				for i := range requests {
					x.Release(&requests[i])
				}
			})
		}
		c.run(lease)
		require.EqualValues(t, names, x.grants())
		used := heapInUse() - before
		t.Logf("three nodes keep %.1f MiB", float64(used)/(1<<20))
		require.Less(t, used, int64(16<<20))
		runtime.KeepAlive(c)
	})
}

func TestAViewChangeKeepsAHundredThousandHolds(t *testing.T) {
	race.SkipLongPureTest(t)
	const count = 100_000
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		c := newCluster(t, kind, 3, Config{})
		x, y := c.nodes[0], c.nodes[1]
		holdMany(x, 0, count)
		sent := x.Meter().Sent
		c.changeView(y, x)
		require.Equal(t, count, x.meter.Held)
		require.LessOrEqual(t, x.Meter().Sent-sent, uint64(count))
		require.False(t, x.needs.NewView)
		for i := 0; i < count; i += 997 {
			are(t, Refused, y.try("invoice/"+strconv.Itoa(i)))
		}
		are(t, Held, y.try("another"))
	})
}

func TestACachedLockAllocatesNothing(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, _, _ *node) {
		x.lock("a").release()
		for _, shared := range []bool{false, true} {
			var r Request
			require.Zero(t, testing.AllocsPerRun(1000, func() {
				r = Request{}
				x.Advance(c.now, x.standing)
				x.Acquire(&r, Spec{Name: "a", Shared: shared})
				x.Release(&r)
				x.Output()
			}))
		}
		require.EqualValues(t, 2003, x.grants())
	})
}

func BenchmarkCachedLock(b *testing.B) {
	for _, a := range algorithms {
		b.Run(a.name, func(b *testing.B) {
			c := newCluster(b, a.kind, 3, Config{FenceRange: 1 << 40})
			x := c.nodes[0]
			x.lock("a").release()
			var r Request
			for b.Loop() {
				r = Request{}
				x.Advance(c.now, x.standing)
				x.Acquire(&r, Spec{Name: "a"})
				x.Output()
				if x.Release(&r) != Held {
					b.Fatal("not granted")
				}
				x.Output()
			}
		})
	}
}

// BenchmarkViewChange times the work of all three nodes, without encoding, until a new name is granted.
func BenchmarkViewChange(b *testing.B) {
	for _, a := range algorithms {
		for _, count := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprint(a.name, "/", count), func(b *testing.B) {
				before := heapInUse()
				c := newCluster(b, a.kind, 3, Config{})
				holdMany(c.nodes[0], 0, count)
				for b.Loop() {
					c.changeView(c.nodes...)
					require.Equal(b, Held, c.nodes[1].lock("another").release())
				}
				c.run(time.Second)
				b.ReportMetric(float64(heapInUse()-before)/float64(count), "B/hold")
				require.Equal(b, count, c.nodes[0].Meter().Held)
			})
		}
	}
}

// BenchmarkWindows times the work of all three nodes, without encoding, to open many windows of Once.
func BenchmarkWindows(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			for b.Loop() {
				before := heapInUse()
				c := newCluster(b, wire.RicartAgrawala, 3, Config{})
				openWindows(c.nodes[0], count)
				b.ReportMetric(float64(c.messages)/float64(count), "messages/window")
				c.run(time.Minute) // The algorithm forgets its idle names.
				b.ReportMetric(float64(heapInUse()-before)/float64(3*count), "B/window/node")
				require.Equal(b, count, c.nodes[2].once.store.Len())
			}
		})
	}
}
