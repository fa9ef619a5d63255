package mutex_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

func TestLockExcludesGoroutinesAndNodes(t *testing.T) {
	onCluster(t, func(t *cluster) {
		var total, fence atomic.Int64
		var all sync.WaitGroup
		ctx := t.patiently()
		for _, node := range []*mutex.Node{t.a, t.b, t.c} {
			for range 50 {
				all.Go(func() {
					hold, err := node.Lock(ctx, "x")
					if !assert.NoError(t, err) {
						return
					}
					seen := total.Load()
					time.Sleep(time.Millisecond)
					total.Store(seen + 1)
					assert.Less(t, fence.Swap(hold.Fence()), hold.Fence())
					assert.NoError(t, hold.Unlock())
				})
			}
		}
		all.Wait()
		require.EqualValues(t, 150, total.Load())
	})
}

func TestLockingAgainSendsNothing(t *testing.T) {
	onCluster(t, func(t *cluster) {
		t.unlock(t.lock(t.b, "w"), t.must(t.b.RLock(t.patiently(), "r")))
		t.unlock(t.lock(t.a, "w"), t.must(t.a.RLock(t.patiently(), "r")))
		sent := t.a.Status().Stats.Sent
		require.Positive(t, sent)
		t.unlock(t.lock(t.a, "w"), t.must(t.a.RLock(t.patiently(), "r")))
		require.Equal(t, sent, t.a.Status().Stats.Sent)
	})
}

func TestNamesAreBytes(t *testing.T) {
	onCluster(t, func(t *cluster) {
		names := []string{"x", "X", "x ", "\x00", "\xff", "\xffgx", strings.Repeat("\xff", 1024)}
		for _, name := range names {
			defer t.unlock(t.lock(t.a, name))
			require.ErrorIs(t, errorOf(t.b.TryLock(t.patiently(), name)), mutex.ErrLocked)
		}
	})
}

func TestBadArgumentsFailAtOnce(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		node, ctx, began := t.start("a"), t.patiently(), time.Now()
		for name, want := range map[string]string{"": "name is empty", strings.Repeat("x", 1025): "1025 bytes"} {
			for _, err := range []error{
				errorOf(node.Lock(ctx, name)), errorOf(node.TryLock(ctx, name)), errorOf(node.RLock(ctx, name)),
				errorOf(node.LockAll(ctx, name, "x")), errorOf(node.LockAll(ctx, "x", name)),
				errorOf(node.Acquire(ctx, name, 1)), errorOf(node.Once(ctx, name, time.Second)),
				errorOf(node.Leader(ctx, name)), node.Unlock(name), node.Do(ctx, name, nothing), node.Lead(ctx, name, nothing),
			} {
				require.ErrorContains(t, err, want)
			}
		}
		require.ErrorContains(t, errorOf(node.Inspect(ctx, strings.Repeat("x", 1025))), "1025 bytes")
		require.ErrorContains(t, errorOf(node.LockAll(ctx)), "at least one")
		require.ErrorContains(t, errorOf(node.Acquire(ctx, "x", 0)), "from 1 to 1024")
		require.ErrorContains(t, errorOf(node.Acquire(ctx, "x", 1025)), "from 1 to 1024")
		require.ErrorContains(t, errorOf(node.Once(ctx, "x", 0)), "window")
		require.ErrorContains(t, errorOf(node.Once(ctx, "x", 1<<63-1)), "window")
		require.ErrorContains(t, node.Do(ctx, "x", nil), "nil")
		require.Zero(t, time.Since(began))
	})
}

func TestContextBoundsTheWaitOnly(t *testing.T) {
	onCluster(t, func(t *cluster) {
		hold := t.must(t.a.Lock(t.within(time.Second), "x"))
		for _, node := range []*mutex.Node{t.a, t.b} {
			_, err := node.Lock(t.within(5*lease), "x")
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.NotErrorIs(t, err, mutex.ErrNoQuorum)
		}
		require.NoError(t, hold.Err())
		require.NoError(t, hold.Context().Err())
		t.unlock(hold)

		require.ErrorIs(t, errorOf(t.a.Lock(t.within(0), "x")), context.DeadlineExceeded)
		t.unlock(t.must(t.c.TryLock(t.patiently(), "x")))
	})
}

func TestCancelledWaitsLeaveNothing(t *testing.T) {
	onCluster(t, func(t *cluster) {
		t.network.SetDelay(time.Millisecond)
		var granted, cancelled atomic.Int32
		var all sync.WaitGroup
		nodes := []*mutex.Node{t.a, t.b, t.c}
		for i := range 9 {
			all.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(i)))
				for range 30 {
					hold, err := nodes[i%3].Lock(t.within(time.Duration(random.IntN(20))*time.Millisecond), "x")
					if err != nil {
						assert.ErrorIs(t, err, context.DeadlineExceeded)
						cancelled.Add(1)
						continue
					}
					granted.Add(1)
					time.Sleep(time.Millisecond)
					assert.NoError(t, hold.Unlock())
				}
			})
		}
		all.Wait()
		require.Positive(t, granted.Load())
		require.Positive(t, cancelled.Load())
		found, err := t.a.Inspect(t.patiently(), "")
		require.NoError(t, err)
		require.Empty(t, found.Claims)
		for _, node := range nodes {
			t.unlock(t.lock(node, "x"))
		}
	})
}

func TestWaitWithoutQuorumSaysWhy(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		a, _ := t.start("a"), t.start("b")
		for _, err := range []error{errorOf(a.Lock(t.within(time.Second), "x")), a.Ready(t.within(0))} {
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.ErrorIs(t, err, mutex.ErrNoQuorum)
			require.ErrorContains(t, err, "2 of 3 expected nodes have met")
		}
		require.Nil(t, a.Members())

		waiter := t.queue(a, "x")
		t.start("c")
		t.unlock(waiter.granted())
		require.NoError(t, a.Ready(t.within(0)))
		require.Equal(t, []string{"a", "b", "c"}, a.Members())
		require.Equal(t, "10.0.0.1:7946", a.Addr())

		t.cut("a")
		time.Sleep(lease)
		began := time.Now()
		_, err := a.TryLock(context.Background(), "x")
		require.ErrorIs(t, err, mutex.ErrNoQuorum)
		require.ErrorContains(t, err, "cannot reach b, c")
		require.LessOrEqual(t, time.Since(began), 2*lease)
	})
}

func TestExactlyOneTryWins(t *testing.T) {
	onCluster(t, func(t *cluster) {
		t.network.SetDelay(time.Millisecond)
		for _, name := range []string{"x", "y", "z", "x"} {
			var tries []*call
			for _, node := range []*mutex.Node{t.a, t.b, t.c, t.a, t.b, t.c} {
				tries = append(tries, t.begin(func() (*mutex.Hold, error) { return node.TryLock(t.patiently(), name) }))
			}
			var winners []*mutex.Hold
			for _, try := range tries {
				if err := try.result(); !errors.Is(err, mutex.ErrLocked) {
					winners = append(winners, try.granted())
				}
			}
			require.Len(t, winners, 1)
			t.unlock(winners...)
			time.Sleep(time.Second)
		}
	})
}

func TestTryRidesOutAViewChange(t *testing.T) {
	onCluster(t, func(t *cluster) {
		t.unlock(t.lock(t.c, "x"))
		t.cut("c")
		t.unlock(t.must(t.a.TryLock(t.patiently(), "x")))
		require.Equal(t, []string{"a", "b"}, t.a.Members())
	})
}

func TestUnlockByName(t *testing.T) {
	onCluster(t, func(t *cluster) {
		first := t.lock(t.a, "x")
		require.ErrorIs(t, t.b.Unlock("x"), mutex.ErrNotHeld)
		require.NoError(t, t.a.Unlock("x"))
		require.ErrorIs(t, t.a.Unlock("x"), mutex.ErrNotHeld)
		require.ErrorIs(t, first.Err(), mutex.ErrNotHeld)

		second := t.lock(t.a, "x")
		require.ErrorIs(t, first.Unlock(), mutex.ErrNotHeld)
		require.NoError(t, second.Err(), "a stale Hold.Unlock released another hold")
		t.unlock(second)

		reader := t.must(t.a.RLock(t.patiently(), "x"))
		require.ErrorIs(t, t.a.Unlock("x"), mutex.ErrNotHeld)
		t.unlock(reader)

		both := t.must(t.a.LockAll(t.patiently(), "x", "y"))
		require.NoError(t, t.a.Unlock("y"))
		require.ErrorIs(t, both.Err(), mutex.ErrNotHeld)
	})
}

func TestReadersShareAndWritersKeepNewOnesOut(t *testing.T) {
	onCluster(t, func(t *cluster) {
		ctx := t.patiently()
		earlier := t.lock(t.c, "x")
		t.unlock(earlier)
		readers := []*mutex.Hold{t.must(t.a.RLock(ctx, "x")), t.must(t.a.RLock(ctx, "x")), t.must(t.b.RLock(ctx, "x"))}
		writer := t.queue(t.c, "x")
		late := t.begin(func() (*mutex.Hold, error) { return t.a.RLock(ctx, "x") })
		require.True(t, late.waits())

		t.unlock(readers...)
		for _, reader := range readers {
			require.Less(t, earlier.Fence(), reader.Fence())
			require.Less(t, reader.Fence(), writer.granted().Fence())
		}
		require.True(t, late.waits())
		t.unlock(writer.hold)
		require.Greater(t, late.granted().Fence(), writer.hold.Fence())
		t.unlock(late.hold)
	})
}

func TestAWriterWaitsForTheReadersOfItsOwnNodeAndThenForTheRest(t *testing.T) {
	onCluster(t, func(t *cluster) {
		near, far := t.must(t.a.RLock(t.patiently(), "x")), t.must(t.b.RLock(t.patiently(), "x"))
		writer := t.queue(t.a, "x")
		for _, reader := range []*mutex.Hold{near, far} {
			select {
			case <-reader.Wanted():
			case <-t.patiently().Done():
				t.Fatal("a reader is not told of the writer")
			}
			require.True(t, writer.waits())
			t.unlock(reader)
		}
		t.unlock(writer.granted())
	})
}

func TestLockAllIsAllOrNothing(t *testing.T) {
	onCluster(t, func(t *cluster) {
		y := t.lock(t.b, "y")
		require.ErrorIs(t, errorOf(t.a.LockAll(t.within(time.Second), "y", "x")), context.DeadlineExceeded)
		synctest.Wait()
		x := t.must(t.c.TryLock(t.patiently(), "x"))

		names := []string{"y", "x", "y"}
		all := t.begin(func() (*mutex.Hold, error) { return t.a.LockAll(t.patiently(), names...) })
		t.unlock(x, y)
		require.Greater(t, all.granted().Fence(), max(x.Fence(), y.Fence()))
		require.Equal(t, []string{"y", "x", "y"}, names, "the caller's slice was changed")
		for _, name := range names {
			require.ErrorIs(t, errorOf(t.b.TryLock(t.patiently(), name)), mutex.ErrLocked)
		}
		t.unlock(all.hold)
	})
}

func TestSemaphore(t *testing.T) {
	onCluster(t, func(t *cluster) {
		acquire := func(node *mutex.Node, limit int) *call {
			return t.begin(func() (*mutex.Hold, error) { return node.Acquire(t.patiently(), "x", limit) })
		}
		defer t.unlock(t.lock(t.a, "x"))
		first, second := acquire(t.a, 2).granted(), acquire(t.c, 2).granted()
		wider := acquire(t.b, 3).granted()
		third := acquire(t.b, 2)
		require.True(t, third.waits())
		t.unlock(first)
		defer t.unlock(third.granted(), wider)

		fourth := acquire(t.a, 2)
		require.True(t, fourth.waits())
		t.cut("c")
		t.unlock(fourth.granted())
		require.ErrorIs(t, second.Err(), mutex.ErrLost)
	})
}

func TestOnceRunsATickOnce(t *testing.T) {
	onCluster(t, func(t *cluster) {
		nodes := []*mutex.Node{t.a, t.b, t.c}
		for tick := range 3 {
			began := time.Now()
			t.unlock(t.must(nodes[tick].Once(t.patiently(), "job", 3*lease)))
			require.Zero(t, time.Since(began), "the runner waited for the window")
			for _, late := range nodes {
				time.Sleep(lease * 9 / 10)
				require.ErrorIs(t, errorOf(late.Once(t.patiently(), "job", 3*lease)), mutex.ErrLocked)
			}
			time.Sleep(lease / 2)
		}
	})
}

func nothing(context.Context, *mutex.Hold) error { return nil }
