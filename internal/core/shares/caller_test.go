package shares

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/race"
)

func TestJoinsAndLeavesMoveNoMoreThanTheyMust(t *testing.T) {
	eachSeed(t, 20, func(w *world) {
		s, count := w.share(), 1+w.random.IntN(200)
		s.joinInTurn(1, count)
		for range 20 {
			var moved int
			if n := len(s.callers); n == 1 || n < 8 && w.random.IntN(2) == 0 {
				c := s.join(count)
				w.run(3 * time.Second)
				moved = c.load()
			} else {
				c := s.callers[w.random.IntN(n)]
				moved = c.load()
				c.die(0)
				w.run(3 * time.Second)
			}
			s.requireEven(count)
			require.Equal(t, moved, s.started(), "more parts have moved than had to")
		}
	})
}

func TestAnyChurnEndsEvenAndStable(t *testing.T) {
	race.SkipLongPureTest(t)
	eachSeed(t, 50, func(w *world) {
		w.delay = time.Duration(1+w.random.IntN(200)) * time.Millisecond
		s, count, nodes := w.share(), 1+w.random.IntN(150), []*simNode{w.node(), w.node(), w.node()}
		s.fails = func(*simCaller, int) bool { return w.random.IntN(20) == 0 }
		for range 20 {
			s.joinOn(nodes[w.random.IntN(3)], count).linger = time.Duration(w.random.IntN(3)) * time.Second
			if c := s.callers[w.random.IntN(len(s.callers))]; !c.gone && w.random.IntN(3) > 0 {
				c.die(time.Duration(w.random.IntN(2)) * lease)
			}
			w.run(time.Duration(w.random.IntN(300)) * time.Millisecond)
		}
		s.join(count)
		s.fails = func(*simCaller, int) bool { return false }
		w.run(2 * avoidFor)
		s.requireEven(count)
		records := s.records
		w.run(avoidFor)
		require.Equal(t, records, s.records, "the registry keeps changing")
	})
}

func TestAPartGoesOnlyToACallerWhoseCountIncludesIt(t *testing.T) {
	eachSeed(t, 5, func(w *world) {
		s := w.share()
		s.joinInTurn(1, 4)
		s.joinInTurn(2, 8)
		require.Equal(t, []int{2, 3, 3}, s.loads())
		for part := 4; part < 8; part++ {
			owner := s.runner(part)
			s.fails = func(c *simCaller, failing int) bool { return c == owner && failing == part }
			owner.attempts[part].end()
			w.run(lease)
			require.Equal(t, 8, s.running, "the substitute cannot run the part")
		}
	})
}

func TestACrashLoopCostsOneQuota(t *testing.T) {
	race.SkipLongPureTest(t)
	eachSeed(t, 20, func(w *world) {
		s, healthy := w.share(), 3+4*w.random.IntN(2)
		count := 6 * (healthy + 1)
		s.joinInTurn(healthy, count)
		for range 30 {
			c := s.join(count)
			w.run(time.Duration(50+w.random.IntN(500)) * time.Millisecond)
			c.die(lease)
			w.run(100 * time.Millisecond)
			require.GreaterOrEqual(t, s.running, count-6, "the dead callers have more than one quota")
		}
		w.run(2 * lease)
		s.requireEven(count)
	})
}

func TestAJoinChangesOnlyAFewRecords(t *testing.T) {
	eachSeed(t, 1, func(w *world) {
		s := w.share()
		s.joinInTurn(30, 2)
		s.records = 0
		s.joinInTurn(1, 2)
		require.LessOrEqual(t, s.records, 6)
	})
}

func TestCallersThatJoinAtOnceWaitOnlyForTheirOwnParts(t *testing.T) {
	const parts, callers = 10_000, 30
	eachSeed(t, 1, func(w *world) {
		s := w.share()
		for range callers {
			s.join(parts)
		}
		w.run(time.Second)
		s.requireEven(parts)
		require.LessOrEqual(t, w.peakWaits, parts, "too many waits")
		require.LessOrEqual(t, s.started(), parts*3/2, "too many starts")
	})
}

func TestSmallSharesAreSpreadOverTheNodes(t *testing.T) {
	eachSeed(t, 60, func(w *world) {
		count, nodes := []int{1, 2, 4}[w.random.IntN(3)], []*simNode{w.node(), w.node(), w.node()}
		all, gap := make([]*simShare, 12), time.Duration(w.random.IntN(2))*time.Second
		for i := range all {
			all[i] = w.share()
		}
		for _, n := range nodes {
			for _, s := range all {
				s.joinOn(n, count)
			}
			w.run(gap)
		}
		w.run(10 * time.Second)
		loads := make([]int, len(nodes))
		for _, s := range all {
			s.requireEven(count)
			s.started()
			for i, load := range s.loads() {
				loads[i] += load
			}
		}
		require.LessOrEqual(t, slices.Max(loads)-slices.Min(loads), 2, "the nodes have uneven loads: %v", loads)
		w.run(time.Minute)
		for _, s := range all {
			require.Zero(t, s.started(), "parts go on moving")
		}
	})
}

func TestTwoCallersOfANodeCountTheirShareOnce(t *testing.T) {
	eachSeed(t, 5, func(w *world) {
		s, a, b := w.share(), w.node(), w.node()
		for _, n := range []*simNode{a, b, a, b} {
			s.joinOn(n, 5)
		}
		w.run(5 * time.Second)
		s.started()
		require.Equal(t, 5, a.loads.total[a.id]+a.loads.total[b.id])
		w.run(time.Minute)
		require.Zero(t, s.started(), "parts go on moving")
		for _, c := range slices.Clone(s.callers) {
			c.die(0)
		}
		require.Empty(t, a.loads.total)
		require.Empty(t, a.loads.shares)
	})
}

func TestAPartThatKeepsFailingIsTriedEverywhereAndDisturbsNoOther(t *testing.T) {
	eachSeed(t, 10, func(w *world) {
		s, tried := w.share(), map[*simCaller]int{}
		s.joinInTurn(3, 24)
		s.fails = func(c *simCaller, part int) bool {
			tried[c]++
			return part == 5
		}
		s.runner(5).attempts[5].end()
		w.run(lease)
		require.Len(t, tried, 3, "some callers have not tried the part")
		w.run(5 * time.Minute)
		require.Equal(t, 23, s.running)
		require.Len(t, s.starts, 1, "other parts were started again")
		require.Less(t, s.started(), 40, "there is no back-off")

		s.fails = func(*simCaller, int) bool { return false }
		w.run(maxBackOff + time.Second)
		require.Equal(t, 24, s.running, "the part was not tried again in time")
		w.run(avoidFor)
		s.requireEven(24)
	})
}

func TestALoneCallerBacksOffAndStartsAfreshAfterALongRun(t *testing.T) {
	eachSeed(t, 1, func(w *world) {
		s := w.share()
		s.joinInTurn(1, 1)
		pause := func() time.Duration {
			began := w.now
			s.runner(0).attempts[0].end()
			for s.running == 0 && w.now < began+time.Hour {
				w.run(maxTick)
			}
			return w.now - began - maxTick // A back-off ends on the tick after it has run out.
		}
		for _, ticks := range []time.Duration{1, 2, 4, 8, 16, 32, 64, 120, 120} {
			require.Equal(t, ticks*maxTick, pause())
		}
		w.run(avoidFor)
		require.Equal(t, maxTick, pause())
	})
}

func TestAnAttemptThatSucceedsAtItsOwnerIsLeftAlone(t *testing.T) {
	eachSeed(t, 5, func(w *world) {
		s := w.share()
		s.joinInTurn(2, 2)
		s.fails = func(*simCaller, int) bool { return true }
		s.runner(0).attempts[0].end()
		w.run(10 * time.Second)
		s.fails = func(*simCaller, int) bool { return false }
		s.started()
		w.run(3 * avoidFor)
		require.Equal(t, 1, s.started(), "the part has moved after it came right")
	})
}

func TestThePartsOfABrokenCallerAreSpreadAndComeBack(t *testing.T) {
	eachSeed(t, 5, func(w *world) {
		s := w.share()
		s.joinInTurn(3, 24)
		broken := s.callers[0]
		s.fails = func(c *simCaller, _ int) bool { return c == broken }
		for part := range broken.runs.within(0, 24) {
			broken.attempts[part].end()
		}
		for range 3 {
			w.run(lease)
			require.Equal(t, []int{0, 12, 12}, s.loads())
			w.run(avoidFor)
		}
		s.fails = func(*simCaller, int) bool { return false }
		w.run(avoidFor)
		s.requireEven(24)
	})
}

func TestAHungPartRunsElsewhereUntilItsFunctionReturns(t *testing.T) {
	eachSeed(t, 10, func(w *world) {
		s := w.share()
		s.joinInTurn(3, 12)
		hung := s.runner(5).attempts[5]
		hung.hang()
		w.run(lease / 4)
		w.run(5*time.Minute, func() { require.Equal(t, 12, s.running, "the part does not run") })
		require.Equal(t, 12, s.running, "the part does not run")
		require.Equal(t, 1, s.started())
		hung.end()
		w.run(lease)
		s.requireEven(12)
	})
}

func TestAPartThatComesBackWhileItStopsIsStartedAgain(t *testing.T) {
	eachSeed(t, 5, func(w *world) {
		s := w.share()
		s.joinInTurn(1, 4)
		s.callers[0].linger = 10 * time.Second
		s.joinInTurn(1, 4)
		s.callers[1].die(0)
		w.run(10 * time.Second)
		s.requireEven(4)
	})
}
