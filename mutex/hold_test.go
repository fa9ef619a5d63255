package mutex_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/mutex"
)

type key struct{}

func TestHoldContext(t *testing.T) {
	onCluster(t, func(t *cluster) {
		ctx, cancel := context.WithCancel(context.WithValue(t.patiently(), key{}, "value"))
		hold, unasked := t.must(t.a.Lock(ctx, "x")), t.lock(t.a, "y")
		cancel()
		require.NoError(t, hold.Context().Err())
		require.Same(t, hold.Context(), hold.Context())
		require.Equal(t, "value", hold.Context().Value(key{}))

		t.unlock(hold, unasked)
		for _, h := range []*mutex.Hold{hold, unasked} {
			require.Equal(t, mutex.ErrNotHeld, context.Cause(h.Context()))
			require.ErrorIs(t, h.Err(), mutex.ErrNotHeld)
			require.ErrorIs(t, h.Unlock(), mutex.ErrNotHeld)
			require.Zero(t, h.Remaining())
		}
	})
}

func TestLossComesFirstAndIsPermanent(t *testing.T) {
	onCluster(t, func(t *cluster) {
		hold, unasked := t.lock(t.a, "x"), t.lock(t.a, "y")
		remote, local := t.queue(t.b, "x"), t.queue(t.a, "x")
		t.cut("a")
		<-hold.Context().Done()
		require.ErrorIs(t, hold.Err(), mutex.ErrLost)
		time.Sleep(lease / 10)
		require.True(t, remote.waits(), "the holder had no time to stop")
		require.Greater(t, remote.granted().Fence(), hold.Fence())
		t.unlock(remote.hold)

		t.network.Heal()
		t.ready(t.a)
		require.True(t, local.waits(), "a lost hold let in another goroutine")
		for _, h := range []*mutex.Hold{hold, unasked} {
			require.Equal(t, mutex.ErrLost, context.Cause(h.Context()))
			require.ErrorIs(t, h.Err(), mutex.ErrLost)
			require.ErrorIs(t, h.Unlock(), mutex.ErrLost)
			require.ErrorIs(t, h.Unlock(), mutex.ErrNotHeld)
			require.ErrorIs(t, h.Err(), mutex.ErrLost)
		}
		t.unlock(local.granted())
	})
}

// A suspendingClock simulates a machine that sleeps. Time passes, and no timer fires.
type suspendingClock struct {
	start time.Time
	ahead atomic.Int64
	trap  atomic.Pointer[func() bool] // trap is called before each reading, and says whether to jump by a lease.
}

func (j *suspendingClock) option(cfg *mutex.Config) {
	j.start = time.Now()
	machine := system.Attached(cfg)
	machine.Now = func() time.Duration {
		if trap := j.trap.Load(); trap != nil && (*trap)() {
			j.ahead.Add(int64(lease))
		}
		return time.Since(j.start) + time.Duration(j.ahead.Load())
	}
	system.Attach(cfg, machine)
}

func TestErrReadsTheClock(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		var clock suspendingClock
		a := t.start("a", clock.option)
		t.ready(a, t.start("b"), t.start("c"))
		limited, hold := t.lock(a, "x"), t.lock(a, "y")
		ctx := hold.Context()
		limited.ExpireAfter(lease / 10)

		clock.ahead.Add(int64(lease / 10))
		require.ErrorIs(t, limited.Err(), mutex.ErrLost)
		require.NoError(t, hold.Err())

		clock.ahead.Add(int64(lease))
		require.ErrorIs(t, hold.Err(), mutex.ErrLost)
		require.Equal(t, mutex.ErrLost, context.Cause(ctx))
		time.Sleep(5 * lease)
		t.ready(a)
		require.ErrorIs(t, hold.Err(), mutex.ErrLost)
	})
}

func TestGrantLostBeforeLockReturnsIsWaitedForAgain(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		var clock suspendingClock
		a := t.start("a", clock.option, alone)
		t.ready(a)
		first := t.lock(a, "x")
		waiter := t.queue(a, "x")

		// Unlock reads the clock and grants. The next reading is the waiter's, as it wakes.
		var readings atomic.Int32
		clock.trap.Store(new(func() bool { return readings.Add(1) == 2 }))
		t.unlock(first)
		require.NoError(t, waiter.granted().Err())
		require.EqualValues(t, 1, a.Status().Stats.Losses)
		t.unlock(waiter.hold)
	})
}

func TestRemainingIsNeverMoreThanIsLeft(t *testing.T) {
	onCluster(t, func(t *cluster) {
		hold := t.lock(t.a, "x")
		for range 100 {
			time.Sleep(lease / 37)
			require.GreaterOrEqual(t, hold.Remaining(), lease*3/4)
			require.LessOrEqual(t, hold.Remaining(), lease*7/8)
		}
		t.cut("a")
		time.Sleep(hold.Remaining() - 1)
		require.NoError(t, hold.Err())
		time.Sleep(time.Nanosecond)
		require.ErrorIs(t, hold.Err(), mutex.ErrLost)
		require.Zero(t, hold.Remaining())
	})
}

func TestWanted(t *testing.T) {
	onCluster(t, func(t *cluster) {
		for _, node := range []*mutex.Node{t.a, t.b, t.c} {
			hold := t.lock(t.a, "x")
			require.False(t, isClosed(hold.Wanted()))
			require.ErrorIs(t, errorOf(node.TryLock(t.patiently(), "x")), mutex.ErrLocked)
			require.False(t, isClosed(hold.Wanted()))
			waiter := t.queue(node, "x")
			require.True(t, isClosed(hold.Wanted()))
			t.unlock(hold)

			next := t.queue(t.a, "x")
			require.True(t, isClosed(waiter.granted().Wanted()), "a waiter that came before the question was missed")
			t.unlock(waiter.hold)
			t.unlock(next.granted())
		}
	})
}

func TestExpireAfter(t *testing.T) {
	onCluster(t, func(t *cluster) {
		for _, node := range []*mutex.Node{t.a, t.b} {
			hold := t.lock(t.a, "x")
			waiter := t.queue(node, "x")
			hold.ExpireAfter(1<<63 - 1)
			for range 5 {
				time.Sleep(time.Second - 1)
				require.NoError(t, hold.Err())
				hold.ExpireAfter(time.Second)
			}
			require.Equal(t, time.Second, hold.Remaining())

			next := waiter.granted()
			require.Equal(t, mutex.ErrLost, context.Cause(hold.Context()))
			hold.ExpireAfter(time.Hour)
			require.ErrorContains(t, hold.Err(), "ExpireAfter")
			require.ErrorIs(t, hold.Unlock(), mutex.ErrLost)
			require.NoError(t, next.Err())
			next.ExpireAfter(-1 << 63)
			require.ErrorIs(t, next.Err(), mutex.ErrLost)
		}
	})
}

func alone(cfg *mutex.Config) { cfg.Expect, cfg.Join = 1, nil }
