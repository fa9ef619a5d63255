package mutex_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/mutex/mutextest"
)

// A ledger records who runs which part, and fails the test if two do.
type ledger struct {
	t      testing.TB
	linger time.Duration // How long a function takes to return.

	mu     sync.Mutex
	holds  map[int]*mutex.Hold
	counts map[string]int
	starts int
}

func newLedger(t testing.TB) *ledger {
	return &ledger{t: t, holds: map[int]*mutex.Hold{}, counts: map[string]int{}}
}

func (l *ledger) work(who string) func(context.Context, int, *mutex.Hold) error {
	return func(ctx context.Context, part int, hold *mutex.Hold) error {
		l.mu.Lock()
		assert.Error(l.t, l.holds[part].Err(), "part %d has two owners", part)
		l.holds[part] = hold
		l.counts[who]++
		l.starts++
		l.mu.Unlock()
		<-ctx.Done()
		time.Sleep(l.linger)
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.counts[who]--; l.counts[who] == 0 {
			delete(l.counts, who)
		}
		return ctx.Err()
	}
}

func (l *ledger) join(ctx context.Context, t *cluster, who string, node *mutex.Node, count int) *call {
	return t.run(func() error { return node.Share(ctx, "work", count, l.work(who)) })
}

func (l *ledger) count(who string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts[who]
}

// shows checks how many parts each caller has, and how many have been started since the last check.
func (l *ledger) shows(counts map[string]int, starts int) {
	l.t.Helper()
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	require.Equal(l.t, counts, l.counts)
	require.Equal(l.t, starts, l.starts)
	l.starts = 0
}

func TestShareIsEvenAndMovesNoMoreThanItMust(t *testing.T) {
	withVisitor(t, func(t *cluster, g *mutex.Node) {
		l := newLedger(t)
		ctx, leave := context.WithCancel(t.Context())
		a := l.join(ctx, t, "a", t.a, 64)
		l.shows(map[string]int{"a": 64}, 64)
		b := l.join(t.Context(), t, "b", t.b, 64)
		l.shows(map[string]int{"a": 32, "b": 32}, 32)
		l.join(t.Context(), t, "c", t.c, 64)
		l.shows(map[string]int{"a": 22, "b": 21, "c": 21}, 21)
		guest := l.join(t.Context(), t, "g", g, 64)
		l.shows(map[string]int{"a": 16, "b": 16, "c": 16, "g": 16}, 16)
		require.NoError(t, g.Close())
		require.ErrorIs(t, guest.result(), mutex.ErrClosed)
		l.shows(map[string]int{"a": 22, "b": 21, "c": 21}, 16)

		t.cut("c")
		time.Sleep(2 * lease)
		l.shows(map[string]int{"a": 32, "b": 32}, 21)
		t.network.Heal()
		time.Sleep(5 * lease)
		l.shows(map[string]int{"a": 22, "b": 21, "c": 21}, 21)

		leave()
		require.ErrorIs(t, a.result(), context.Canceled)
		l.shows(map[string]int{"b": 32, "c": 32}, 22)
		t.crash("b", t.b)
		require.ErrorIs(t, b.result(), mutex.ErrClosed)
		time.Sleep(2 * lease)
		l.shows(map[string]int{"c": 64}, 32)
	})
}

func TestAPartMovesOnlyOnceItsFunctionHasReturned(t *testing.T) {
	onCluster(t, func(t *cluster) {
		l := newLedger(t)
		l.linger = 3 * lease
		ctx, leave := context.WithCancel(t.Context())
		a, b := l.join(ctx, t, "a", t.a, 4), l.join(ctx, t, "b", t.b, 4)
		time.Sleep(l.linger - time.Millisecond)
		l.shows(map[string]int{"a": 4}, 4)
		time.Sleep(time.Second)
		l.shows(map[string]int{"a": 2, "b": 2}, 2)
		leave()
		require.Error(t, errors.Join(a.result(), b.result()))
		require.Empty(t, l.counts)
	})
}

func TestCallersOfShareMayDisagreeOnTheCount(t *testing.T) {
	onCluster(t, func(t *cluster) {
		l := newLedger(t)
		l.join(t.Context(), t, "a", t.a, 4)
		l.join(t.Context(), t, "b", t.b, 6)
		l.shows(map[string]int{"a": 2, "b": 4}, 8)
		l.join(t.Context(), t, "b again", t.b, 6)
		l.shows(map[string]int{"a": 2, "b": 2, "b again": 2}, 2)
		l.join(t.Context(), t, "c", t.c, 1)
		l.shows(map[string]int{"a": 2, "b": 2, "b again": 2}, 0)
		leader, err := t.c.Leader(t.patiently(), "work/5")
		require.NoError(t, err)
		require.Equal(t, "b", leader)
	})
}

func TestACallerOfShareResignsWithErrResign(t *testing.T) {
	onCluster(t, func(t *cluster) {
		l := newLedger(t)
		l.join(t.Context(), t, "a", t.a, 6)
		l.shows(map[string]int{"a": 6}, 6)
		for _, want := range []error{fmt.Errorf("disk full: %w", mutex.ErrResign), mutex.ErrResign} {
			fail := make(chan error)
			b := t.run(func() error {
				return t.b.Share(t.Context(), "work", 6, func(ctx context.Context, _ int, _ *mutex.Hold) error {
					select {
					case err := <-fail:
						return err
					case <-ctx.Done():
						return fmt.Errorf("this comes too late to count: %w", mutex.ErrResign)
					}
				})
			})
			l.shows(map[string]int{"a": 3}, 0)
			fail <- want
			require.Equal(t, want, b.result())
			l.shows(map[string]int{"a": 6}, 3)
		}
	})
}

func TestAPartThatIsLostIsTakenAgain(t *testing.T) {
	onCluster(t, func(t *cluster) {
		l := newLedger(t)
		l.join(t.Context(), t, "a", t.a, 3)
		l.shows(map[string]int{"a": 3}, 3)
		l.holds[1].ExpireAfter(0)
		time.Sleep(lease / 2)
		l.shows(map[string]int{"a": 3}, 1)
	})
}

func TestAPartThatFailsIsLoggedCountedAndTriedElsewhere(t *testing.T) {
	endings := map[string]func() error{
		"bad record":    func() error { return errors.New("bad record") },
		"returned nil":  func() error { return nil },
		"its goroutine": func() error { runtime.Goexit(); return nil },
	}
	onNetwork(t, func(t *cluster) {
		core, logs := observer.New(zap.WarnLevel)
		t.form(func(c *mutex.Config) { c.Logger = zap.New(core) })
		nodes := map[string]*mutex.Node{"a": t.a, "b": t.b, "c": t.c}
		for says, end := range endings {
			l, bad := newLedger(t), make(chan struct{})
			ctx, leave := context.WithCancel(t.Context())
			var calls []*call
			for who, node := range nodes {
				calls = append(calls, t.run(func() error {
					return node.Share(ctx, "work", 6, func(ctx context.Context, part int, hold *mutex.Hold) error {
						if part != 5 {
							return l.work(who)(ctx, part, hold)
						}
						select {
						case <-bad:
							return end()
						case <-ctx.Done():
							return ctx.Err()
						}
					})
				}))
			}
			healthy, before := maps.Clone(l.counts), map[string]uint64{}
			l.shows(healthy, l.starts)
			for who, node := range nodes {
				before[who] = node.Status().Stats.PartFailures
			}
			close(bad)
			time.Sleep(5 * lease)
			l.shows(healthy, 0)
			leave()
			for _, c := range calls {
				require.ErrorIs(t, c.result(), context.Canceled)
			}
			synctest.Wait()
			lines := logs.FilterField(zap.Int("part", 5))
			for who, node := range nodes {
				own := lines.FilterField(zap.String("node", who)).All()
				require.NotEmpty(t, own, who)
				require.EqualValues(t, len(own), node.Status().Stats.PartFailures-before[who])
				require.Contains(t, own[0].ContextMap()["error"], says)
			}
			logs.TakeAll()
		}
	})
}

// hangOn is a function for Share that ignores its context for part 0, until release is closed.
func (l *ledger) hangOn(who string, holds chan<- *mutex.Hold, release <-chan struct{}) func(context.Context, int, *mutex.Hold) error {
	return func(ctx context.Context, part int, hold *mutex.Hold) error {
		if part != 0 || isOver(release) {
			return l.work(who)(ctx, part, hold)
		}
		holds <- hold
		<-release
		return nil
	}
}

func isOver(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestAHungPartMovesWithinALeaseOfItsWatchdog(t *testing.T) {
	onCluster(t, func(t *cluster) {
		l, holds, release := newLedger(t), make(chan *mutex.Hold, 1), make(chan struct{})
		t.run(func() error { return t.a.Share(t.Context(), "work", 4, l.hangOn("a", holds, release)) })
		l.join(t.Context(), t, "b", t.b, 4)
		l.shows(map[string]int{"a": 1, "b": 2}, 5)
		(<-holds).ExpireAfter(0)
		time.Sleep(lease / 2)
		l.shows(map[string]int{"a": 1, "b": 3}, 1)
		time.Sleep(70 * time.Second)
		l.shows(map[string]int{"a": 1, "b": 3}, 0)
		close(release)
		time.Sleep(lease / 2)
		l.shows(map[string]int{"a": 2, "b": 2}, 1)
		require.Zero(t, t.a.Status().Stats.PartFailures)
	})
}

func TestACallerThatWasCutOffJoinsAgainThoughAFunctionHangs(t *testing.T) {
	onCluster(t, func(t *cluster) {
		l, release := newLedger(t), make(chan struct{})
		defer close(release)
		t.run(func() error {
			return t.c.Share(t.Context(), "work", 1, l.hangOn("c", make(chan *mutex.Hold, 1), release))
		})
		t.cut("c")
		time.Sleep(2 * lease)
		t.network.Heal()
		time.Sleep(5 * lease)
		registry, err := t.a.Inspect(t.patiently(), "work/sharers")
		require.NoError(t, err)
		require.Len(t, registry.Claims, 1)
		l.join(t.Context(), t, "a", t.a, 1)
		l.shows(map[string]int{"a": 1}, 1)
	})
}

func TestTheRemaindersOfManySharesAreSpread(t *testing.T) {
	onCluster(t, func(t *cluster) {
		for _, count := range []int{1, 2, 4} {
			ctx, leave := context.WithCancel(t.Context())
			var running [3]atomic.Int32
			for i, node := range []*mutex.Node{t.a, t.b, t.c} {
				for feed := range 12 {
					t.run(func() error {
						return node.Share(ctx, fmt.Sprint("feed", feed), count, func(ctx context.Context, _ int, _ *mutex.Hold) error {
							running[i].Add(1)
							defer running[i].Add(-1)
							<-ctx.Done()
							return nil
						})
					})
				}
			}
			time.Sleep(10 * time.Second)
			synctest.Wait()
			loads := []int32{running[0].Load(), running[1].Load(), running[2].Load()}
			require.EqualValues(t, 12*count, loads[0]+loads[1]+loads[2])
			require.LessOrEqual(t, slices.Max(loads)-slices.Min(loads), int32(min(count, 2)), "the loads are %v", loads)
			leave()
			synctest.Wait()
		}
	})
}

func TestAGuestInACrashLoopCostsOnlyItsShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, l := mutextest.New(t, 4, func(c *mutex.Config) { c.Guest = c.Name == "node3" }), newLedger(t)
		share := func(i int, who string) {
			node := cluster.Node(i)
			go func() { _ = node.Share(t.Context(), "work", 24, l.work(who)) }()
			time.Sleep(300 * time.Millisecond)
		}
		for i := range 3 {
			share(i, "healthy")
		}
		for range 15 {
			cluster.Restart(3)
			share(3, "crashing")
			cluster.Crash(3)
			time.Sleep(100 * time.Millisecond)
			synctest.Wait()
			require.GreaterOrEqual(t, l.count("healthy"), 18)
		}
		time.Sleep(2 * lease)
		require.Equal(t, 24, l.count("healthy"))
	})
}

func TestManyCallersThatJoinAtOnceStartEachPartAboutOnce(t *testing.T) {
	onCluster(t, func(t *cluster) {
		const parts, callers = 1080, 36
		l, nodes := newLedger(t), []*mutex.Node{t.a, t.b, t.c}
		for i := range callers {
			go func() { _ = nodes[i%3].Share(t.Context(), "work", parts, l.work(fmt.Sprint(i))) }()
		}
		time.Sleep(2 * lease)
		synctest.Wait()
		for i := range callers {
			require.Equal(t, parts/callers, l.count(fmt.Sprint(i)))
		}
		var grants uint64
		for _, node := range nodes {
			stats := node.Status().Stats
			require.Zero(t, stats.Waiting)
			require.Zero(t, stats.Losses)
			grants += stats.Waits.Count
		}
		require.Less(t, grants, uint64(3*parts))
	})
}

func TestShareRefusesWhatItCannotDo(t *testing.T) {
	onCluster(t, func(t *cluster) {
		ctx, f := t.patiently(), newLedger(t).work("a")
		require.ErrorContains(t, t.a.Share(ctx, "", 1, f), "name is empty")
		require.ErrorContains(t, t.a.Share(ctx, strings.Repeat("n", 1017), 1, f), "shorten it to 1016")
		require.ErrorContains(t, t.a.Share(ctx, "x", 0, f), "from 1 to 16000")
		require.ErrorContains(t, t.a.Share(ctx, "x", 16_001, f), "from 1 to 16000")
		require.ErrorContains(t, t.a.Share(ctx, "x", 1, nil), "function is nil")
		require.ErrorContains(t, t.a.Share(mutex.WithNote(ctx, strings.Repeat("n", 1025)), "x", 1, f), "the note has")
	})
}

// BenchmarkShare reports how long one caller takes to start 10,000 parts, and a second and third to get their shares.
func BenchmarkShare(b *testing.B) {
	const parts = 10_000
	for _, algorithm := range []mutex.Algorithm{mutex.RicartAgrawala, mutex.TokenRing} {
		b.Run(algorithm.String(), func(b *testing.B) {
			cluster := mutextest.New(b, 3, func(c *mutex.Config) { c.Algorithm = algorithm })
			took, moved := map[string]time.Duration{}, 0
			for b.Loop() {
				l := newLedger(b)
				ctx, leave := context.WithCancel(b.Context())
				var callers sync.WaitGroup
				for i, who := range []string{"first", "second", "third"} {
					began := time.Now()
					callers.Go(func() { _ = cluster.Node(i).Share(ctx, "work", parts, l.work(who)) })
					require.Eventually(b, func() bool { return l.count(who) == parts/(i+1) }, time.Minute, time.Millisecond)
					took[who] += time.Since(began)
				}
				moved += l.starts - parts
				leave()
				callers.Wait()
			}
			for who, d := range took {
				b.ReportMetric(d.Seconds()*1000/float64(b.N), "ms/"+who)
			}
			b.ReportMetric(float64(moved)/float64(b.N), "moves")
		})
	}
}
