package mutex_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

func TestALockThatTimesOutNamesTheHolder(t *testing.T) {
	withVisitor(t, func(t *cluster, g *mutex.Node) {
		t.lockWithNote(t.a, "x", "backup\n")
		for i, node := range []*mutex.Node{t.a, t.b, g} {
			began := time.Now()
			_, err := node.LockAll(t.within(time.Second), "w", "x")
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.EqualError(t, err, fmt.Sprintf(
				`peerlock: lock "x": context deadline exceeded: held by "a" for %ds with the note "backup\n"`, i+1))
			require.Equal(t, time.Second, time.Since(began))
		}
		t.must(g.RLock(t.patiently(), "r"))
		t.must(t.b.RLock(t.patiently(), "r"))
		require.ErrorContains(t, errorOf(t.c.Lock(t.within(time.Second), "r")), `read by "g" for 1s, and by 1 more`)

		t.hosts["a"].Freeze()
		defer t.hosts["a"].Thaw()
		began := time.Now()
		require.EqualError(t, errorOf(t.b.Lock(t.within(time.Second), "x")), `peerlock: lock "x": context deadline exceeded`)
		require.Equal(t, time.Second, time.Since(began))
	})
}

func TestAWaitThatTimesOutNamesOtherKindsOfClaim(t *testing.T) {
	withVisitor(t, func(t *cluster, g *mutex.Node) {
		noted := mutex.WithNote(t.patiently(), "report")
		require.NoError(t, t.must(t.a.Once(noted, "tick", time.Hour)).Unlock())
		t.must(t.a.Acquire(noted, "pool", 2))
		t.must(g.Acquire(t.patiently(), "pool", 2))
		t.lock(t.c, "pool") // It has nothing to do with the semaphore.
		for i, node := range []*mutex.Node{t.a, t.b, g} {
			began := time.Now()
			require.EqualError(t, errorOf(node.Lock(t.within(time.Second), "tick")), fmt.Sprintf(
				`peerlock: lock "tick": context deadline exceeded: reserved by "a" for %ds with the note "report"`, 2*i+1))
			require.EqualError(t, errorOf(node.Acquire(t.within(time.Second), "pool", 2)), fmt.Sprintf(
				`peerlock: lock "pool": context deadline exceeded: held by "a" for %ds with the note "report", and by 1 more`, 2*i+2))
			require.Equal(t, 2*time.Second, time.Since(began))
		}

		t.lock(t.b, "forgotten")
		t.must(t.b.Acquire(t.patiently(), "single", 1))
		t.cut("b")
		time.Sleep(3 * lease)
		t.network.Heal()
		t.ready(t.b)
		require.ErrorContains(t, errorOf(t.b.Lock(t.within(time.Second), "forgotten")), `lost but not unlocked, and so kept by "b"`)
		require.ErrorContains(t, errorOf(t.b.Acquire(t.within(time.Second), "single", 1)), `lost but not unlocked, and so kept by "b"`)
	})
}

func TestWaitsThatOverlapDoNotNameAHolderOfLongAgo(t *testing.T) {
	withVisitor(t, func(t *cluster, g *mutex.Node) {
		first := t.must(t.a.Acquire(t.patiently(), "pool", 1))
		go func() { _, _ = g.Acquire(t.Context(), "pool", 1) }()
		errs := make([]error, 20)
		var waits sync.WaitGroup
		for i := range errs {
			time.Sleep(200 * time.Millisecond)
			waits.Go(func() { _, errs[i] = t.b.Acquire(t.within(time.Second), "pool", 1) })
			if i == len(errs)/2 {
				require.NoError(t, first.Unlock())
			}
		}
		waits.Wait()
		require.ErrorContains(t, errs[0], `held by "a"`)
		require.ErrorContains(t, errs[len(errs)-1], `held by "g"`)
	})
}

func TestCallsThatKeepTimingOutCostAGuestNoHold(t *testing.T) {
	withVisitor(t, func(t *cluster, g *mutex.Node) {
		t.network.SetDelay(200 * time.Microsecond)
		mine := t.lock(g, "mine")
		var workers sync.WaitGroup
		for i := range 50 {
			name := fmt.Sprint("pool", i)
			t.must(t.a.Acquire(t.patiently(), name, 1))
			workers.Go(func() {
				for range 50 {
					assert.ErrorIs(t, errorOf(g.Acquire(t.within(10*time.Millisecond), name, 1)), context.DeadlineExceeded)
				}
			})
		}
		workers.Wait()
		time.Sleep(lease)
		require.NoError(t, mine.Err())
	})
}

func TestWaitsNearTheirDeadlinesLeaveAGuestRoomForOtherCalls(t *testing.T) {
	withVisitor(t, func(t *cluster, g *mutex.Node) {
		for i := range 64 {
			t.must(t.a.Acquire(t.patiently(), fmt.Sprint("pool", i), 1))
		}
		t.network.SetDelay(time.Millisecond)
		var calls sync.WaitGroup
		for i := range 64 {
			calls.Go(func() { _, _ = g.Acquire(t.within(time.Second), fmt.Sprint("pool", i), 1) })
		}
		time.Sleep(750*time.Millisecond + 500*time.Microsecond) // Their inspections are on the way.
		for i := range 300 {
			calls.Go(func() { assert.NoError(t, errorOf(g.Lock(t.Context(), fmt.Sprint("free", i)))) })
		}
		calls.Wait()
	})
}
