package mutex_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

type locker = func(context.Context, *mutex.Node) (*mutex.Hold, error)

// queueingCalls has each kind of call that can wait for the lock or the semaphore "x".
var queueingCalls = map[string]locker{
	"Lock":    func(ctx context.Context, n *mutex.Node) (*mutex.Hold, error) { return n.Lock(ctx, "x") },
	"RLock":   func(ctx context.Context, n *mutex.Node) (*mutex.Hold, error) { return n.RLock(ctx, "x") },
	"LockAll": func(ctx context.Context, n *mutex.Node) (*mutex.Hold, error) { return n.LockAll(ctx, "w", "x") },
	"Acquire": func(ctx context.Context, n *mutex.Node) (*mutex.Hold, error) { return n.Acquire(ctx, "x", 1) },
}

func (t *cluster) busy(err error) *mutex.BusyError {
	t.Helper()
	var busy *mutex.BusyError
	require.ErrorAs(t, err, &busy)
	return busy
}

func TestABoundedWaitOfAnyKindNamesTheHolder(t *testing.T) {
	withVisitor(t, func(t *cluster, g *mutex.Node) {
		t.network.SetDelay(time.Millisecond)
		noted := mutex.WithNote(t.patiently(), "backup")
		lock, slot := t.must(t.a.Lock(noted, "x")), t.must(t.a.Acquire(noted, "x", 1))
		for kind, call := range queueingCalls {
			for _, node := range []*mutex.Node{t.a, t.b, g} {
				for _, bound := range []time.Duration{-time.Second, 0, 100 * time.Millisecond} {
					began := time.Now()
					_, err := call(mutex.WithMaxWait(t.patiently(), bound), node)
					if bound > 0 {
						require.Equal(t, bound, time.Since(began), kind)
					} else {
						require.Less(t, time.Since(began), 30*time.Millisecond, kind)
					}
					require.ErrorIs(t, err, mutex.ErrLocked, kind)
					require.Equal(t, bound > 0, errors.Is(err, context.DeadlineExceeded), kind)
					want := mutex.Claim{Name: "x", Node: "a", Note: "backup", State: "held", Fence: lock.Fence()}
					if kind == "Acquire" {
						want.Semaphore, want.Fence = true, slot.Fence()
					}
					busy := t.busy(err)
					want.Since = busy.Holder.Since
					require.Equal(t, &mutex.BusyError{Name: "x", Holder: want}, busy, kind)
				}
			}
			_, err := call(t.within(100*time.Millisecond), t.b)
			require.Equal(t, "a", t.busy(err).Holder.Node)
			require.NotErrorIs(t, err, mutex.ErrLocked)
		}
	})
}

func TestATryOfAnyKindIsGrantedAFreeNameHoweverFarAway(t *testing.T) {
	withVisitor(t, func(t *cluster, g *mutex.Node) {
		t.network.SetDelay(30 * time.Millisecond)
		for _, call := range queueingCalls {
			for _, node := range []*mutex.Node{t.a, t.b, g} {
				t.unlock(t.must(call(mutex.WithMaxWait(t.patiently(), 0), node)))
				time.Sleep(100 * time.Millisecond) // A guest's release must reach its host.
			}
		}
	})
}

func TestTryLockAndOnceNameTheHolder(t *testing.T) {
	withVisitor(t, func(t *cluster, g *mutex.Node) {
		hold := t.lock(g, "x")
		t.unlock(t.must(g.Once(t.patiently(), "tick", time.Hour)))
		for _, node := range []*mutex.Node{t.a, t.b, t.c, g} {
			holder := t.busy(errorOf(node.TryLock(t.patiently(), "x"))).Holder
			require.Equal(t, "g", holder.Node)
			require.Equal(t, hold.Fence(), holder.Fence)
			holder = t.busy(errorOf(node.Once(mutex.WithMaxWait(t.patiently(), 0), "tick", time.Hour))).Holder
			require.Equal(t, "g", holder.Node)
			require.Equal(t, "reserved", holder.State)
		}
	})
}

func TestOnceThatReachesItsBoundDoesNotClaimThatAnotherWon(t *testing.T) {
	onCluster(t, func(t *cluster) {
		t.network.SetDelay(30 * time.Millisecond)
		_, err := t.a.Once(mutex.WithMaxWait(t.patiently(), time.Millisecond), "tick", time.Hour)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NotErrorIs(t, err, mutex.ErrLocked)
	})
}

func TestABoundedWaitWithoutAQuorumIsNotBusy(t *testing.T) {
	onCluster(t, func(t *cluster) {
		t.cut("a")
		time.Sleep(lease)
		for kind, call := range queueingCalls {
			for _, bound := range []time.Duration{0, time.Second} {
				_, err := call(mutex.WithMaxWait(t.patiently(), bound), t.a)
				require.ErrorIs(t, err, mutex.ErrNoQuorum, kind)
				require.NotErrorIs(t, err, mutex.ErrLocked, kind)
				require.NotErrorAs(t, err, new(*mutex.BusyError), kind)
			}
		}
	})
}

func TestTheWorkUnderAHoldIsNotBounded(t *testing.T) {
	onCluster(t, func(t *cluster) {
		for _, bound := range []time.Duration{0, time.Second} {
			err := t.a.Do(mutex.WithMaxWait(t.patiently(), bound), "outer", func(work context.Context, hold *mutex.Hold) error {
				for _, ctx := range []context.Context{work, hold.Context()} {
					t.lock(t.b, "inner").ExpireAfter(3 * time.Second)
					require.ErrorIs(t, errorOf(t.a.Lock(mutex.WithMaxWait(ctx, 0), "inner")), mutex.ErrLocked)
					t.unlock(t.must(t.a.Lock(ctx, "inner")))
				}
				return work.Err()
			})
			require.NoError(t, err)
		}
	})
}

func TestLeadAppliesTheBoundToEachWait(t *testing.T) {
	onCluster(t, func(t *cluster) {
		terms := 0
		err := t.a.Lead(mutex.WithMaxWait(t.patiently(), time.Second), "x", func(ctx context.Context, hold *mutex.Hold) error {
			time.Sleep(2 * time.Second)
			if terms++; terms == 2 {
				t.queue(t.b, "x")
			}
			hold.ExpireAfter(0)
			return ctx.Err()
		})
		require.Equal(t, 2, terms)
		require.Equal(t, "b", t.busy(err).Holder.Node)
	})
}

func TestShareIgnoresTheBound(t *testing.T) {
	onCluster(t, func(t *cluster) {
		t.lock(t.b, "x/0").ExpireAfter(3 * time.Second)
		err := t.a.Share(mutex.WithMaxWait(t.patiently(), 0), "x", 1, func(context.Context, int, *mutex.Hold) error { return mutex.ErrResign })
		require.ErrorIs(t, err, mutex.ErrResign)
	})
}

func TestABoundThatPassesAsTheGrantComesLeavesNothingHeld(t *testing.T) {
	withVisitor(t, func(t *cluster, g *mutex.Node) {
		t.network.SetDelay(time.Millisecond)
		for kind, call := range queueingCalls {
			for _, node := range []*mutex.Node{t.a, t.b, g} {
				granted := map[bool]bool{}
				for bound := 9 * time.Millisecond; bound <= 20*time.Millisecond; bound += time.Millisecond {
					lock, slot := t.must(t.a.Lock(t.patiently(), "x")), t.must(t.a.Acquire(t.patiently(), "x", 1))
					time.AfterFunc(10*time.Millisecond, func() { _, _ = lock.Unlock(), slot.Unlock() })
					hold, err := call(mutex.WithMaxWait(t.patiently(), bound), node)
					granted[err == nil] = true
					time.Sleep(30 * time.Millisecond)
					if err == nil {
						require.NoError(t, hold.Context().Err(), kind)
						t.unlock(hold)
						time.Sleep(30 * time.Millisecond)
					}
					left, err := t.c.Inspect(t.patiently(), "")
					require.NoError(t, err)
					require.Empty(t, left.Claims, kind)
				}
				require.Len(t, granted, 2, "%s: the bounds must lie on both sides of the grant", kind)
			}
		}
	})
}
