package mutex_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/peerlock/peerlock/mutex"
)

func TestARolloutRaisesALimit(t *testing.T) {
	onCluster(t, func(t *cluster) {
		holder := t.must(t.a.Acquire(t.patiently(), "s", 1))
		ctx := t.patiently()
		waiter := t.begin(func() (*mutex.Hold, error) { return t.b.Acquire(ctx, "s", 1) })
		for _, node := range []*mutex.Node{t.a, t.b, t.c} {
			hold := t.must(node.Acquire(t.within(lease), "s", 4))
			require.False(t, isClosed(hold.Wanted()), "nobody waits for this place")
			defer t.unlock(hold)
		}
		require.True(t, waiter.waits())
		require.True(t, isClosed(holder.Wanted()))
		t.unlock(holder)
		t.unlock(waiter.granted())
	})
}

func TestWantedRemembersAWaiterThatGaveUp(t *testing.T) {
	onCluster(t, func(t *cluster) {
		for _, node := range []*mutex.Node{t.a, t.b} {
			hold := t.lock(t.a, "x")
			require.ErrorIs(t, errorOf(node.Lock(t.within(time.Second), "x")), context.DeadlineExceeded)
			time.Sleep(time.Second)
			require.True(t, isClosed(hold.Wanted()))
			t.unlock(hold)
		}
	})
}

func TestLockAllBlamesTheNameThatWasTaken(t *testing.T) {
	onCluster(t, func(t *cluster) {
		defer t.unlock(t.lock(t.b, "m"))
		err := errorOf(t.a.LockAll(t.within(time.Second), "z", "a", "m"))
		require.EqualError(t, err, `peerlock: lock "m": context deadline exceeded: held by "b" for 1s`)
	})
}

func TestTheHoldOfAFailedCallIsNotHeld(t *testing.T) {
	var hold *mutex.Hold
	require.ErrorIs(t, hold.Unlock(), mutex.ErrNotHeld)
	require.ErrorIs(t, hold.Err(), mutex.ErrNotHeld)
	require.Equal(t, mutex.ErrNotHeld, context.Cause(hold.Context()))
	require.Zero(t, hold.Fence())
	require.Zero(t, hold.Remaining())
	require.Nil(t, hold.Wanted())
	require.NotPanics(t, func() { hold.ExpireAfter(time.Second) })
}

func TestOnceRunsATickOnceThoughAnswersComeLate(t *testing.T) {
	for _, fault := range []string{"a third is dead", "the second is cut off"} {
		t.Run(fault, func(t *testing.T) {
			for i := range 3 { // Each name has another home on the ring.
				onCluster(t, func(t *cluster) {
					ctx, name := t.patiently(), fmt.Sprint("job", i)
					tick := func(node *mutex.Node) *call {
						return t.run(func() error {
							hold, err := node.Once(ctx, name, time.Second)
							_ = hold.Unlock()
							return err
						})
					}
					if fault == "a third is dead" {
						t.crash("c", t.c)
					}
					first := tick(t.a)
					time.Sleep(100 * time.Millisecond)
					if fault == "the second is cut off" {
						t.cut("b")
					}
					second := tick(t.b)
					time.Sleep(1500 * time.Millisecond)
					t.network.Heal()
					won, refused := first.result(), second.result()
					if won != nil {
						won, refused = refused, won
					}
					require.NoError(t, won)
					require.ErrorIs(t, refused, mutex.ErrLocked)
				})
			}
		})
	}
}

func TestOnceSkipsNoTickAfterASlowGrant(t *testing.T) {
	onCluster(t, func(t *cluster) {
		t.unlock(t.lock(t.c, "job"))
		t.cut("c")
		began := time.Now()
		t.unlock(t.must(t.a.Once(t.patiently(), "job", 59*time.Second)))
		require.Greater(t, time.Since(began), time.Second, "the grant was not slow")
		time.Sleep(time.Minute - time.Since(began))
		t.unlock(t.must(t.b.Once(t.patiently(), "job", 59*time.Second)))
	})
}

func TestOnceWarnsOfAWindowWithoutAUnit(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		core, logs := observer.New(zap.WarnLevel)
		node := t.start("a", alone, func(cfg *mutex.Config) { cfg.Logger = zap.New(core) })
		t.ready(node)
		t.unlock(t.must(node.Once(t.patiently(), "fine", time.Millisecond)))
		require.Zero(t, logs.FilterMessageSnippet("Once").Len())
		t.unlock(t.must(node.Once(t.patiently(), "job", 600)))
		require.Equal(t, "600ns", logs.FilterMessageSnippet("Once").All()[0].ContextMap()["window"])
	})
}
