package mutex_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

var errJob = errors.New("the job failed")

func untilCancelled(ctx context.Context, _ *mutex.Hold) error {
	<-ctx.Done()
	return context.Cause(ctx)
}

func TestDoAlwaysUnlocks(t *testing.T) {
	onCluster(t, func(t *cluster) {
		do := func(f func(context.Context, *mutex.Hold) error) error {
			defer func() { t.unlock(t.lock(t.b, "x")) }()
			return t.a.Do(t.within(time.Second), "x", f)
		}
		require.NoError(t, do(nothing))
		require.Equal(t, errJob, do(func(context.Context, *mutex.Hold) error { return errJob }))
		require.Equal(t, context.DeadlineExceeded, do(untilCancelled))
		require.NoError(t, do(func(_ context.Context, hold *mutex.Hold) error { return hold.Unlock() }))
		require.PanicsWithValue(t, "boom", func() { _ = do(func(context.Context, *mutex.Hold) error { panic("boom") }) })
	})
}

func TestDoReportsLoss(t *testing.T) {
	onCluster(t, func(t *cluster) {
		ctx := t.patiently()
		stopping := t.run(func() error {
			return t.a.Do(ctx, "x", func(ctx context.Context, _ *mutex.Hold) error {
				<-ctx.Done()
				return errJob
			})
		})
		heedless := t.run(func() error {
			return t.a.Do(ctx, "y", func(context.Context, *mutex.Hold) error {
				time.Sleep(2 * lease)
				return nil
			})
		})
		t.cut("a")
		require.ErrorIs(t, stopping.result(), mutex.ErrLost)
		require.ErrorIs(t, stopping.result(), errJob)
		require.ErrorIs(t, heedless.result(), mutex.ErrLost)
	})
}

// nest holds outer, and after a second waits for inner.
func (t *cluster) nest(node *mutex.Node, outer, inner string) *call {
	return t.run(func() error {
		return node.Do(t.patiently(), outer, func(ctx context.Context, _ *mutex.Hold) error {
			time.Sleep(time.Second)
			return node.Do(ctx, inner, nothing)
		})
	})
}

func TestDeadlockFailsOneWaiter(t *testing.T) {
	onCluster(t, func(t *cluster) {
		for _, nodes := range [][3]*mutex.Node{{t.a, t.b, t.c}, {t.a, t.a, t.a}} {
			began := time.Now()
			var failures []error
			for _, c := range []*call{t.nest(nodes[0], "x", "y"), t.nest(nodes[1], "y", "z"), t.nest(nodes[2], "z", "x")} {
				if err := c.result(); err != nil {
					failures = append(failures, err)
				}
			}
			require.LessOrEqual(t, time.Since(began), 2*time.Second)
			require.Len(t, failures, 1)
			require.ErrorIs(t, failures[0], mutex.ErrDeadlock)
			for _, link := range []string{`"a" holds "x" and waits for "y"`, `holds "y" and waits for "z"`, `holds "z" and waits for "x"`} {
				require.ErrorContains(t, failures[0], link)
			}
		}
	})
}

func TestWaitInNoCycleNeverFails(t *testing.T) {
	onCluster(t, func(t *cluster) {
		z := t.lock(t.c, "z")
		first, second := t.nest(t.a, "x", "y"), t.nest(t.b, "y", "z")
		time.Sleep(5 * lease)
		t.unlock(z)
		require.NoError(t, first.result())
		require.NoError(t, second.result())
	})
}

func TestReentryFailsAtOnce(t *testing.T) {
	onCluster(t, func(t *cluster) {
		began := time.Now()
		var kept context.Context
		require.NoError(t, t.a.Do(t.patiently(), "x", func(ctx context.Context, hold *mutex.Hold) error {
			kept = context.WithoutCancel(ctx)
			require.ErrorIs(t, errorOf(t.a.Lock(hold.Context(), "x")), mutex.ErrDeadlock)
			return t.a.Do(ctx, "y", func(ctx context.Context, _ *mutex.Hold) error {
				require.ErrorContains(t, t.a.Do(ctx, "x", nothing), `already holds "x"`)
				require.ErrorIs(t, errorOf(t.a.RLock(ctx, "x")), mutex.ErrDeadlock)
				require.ErrorIs(t, errorOf(t.a.LockAll(ctx, "w", "y")), mutex.ErrDeadlock)
				require.ErrorIs(t, errorOf(t.a.TryLock(ctx, "x")), mutex.ErrLocked)
				return t.b.Do(ctx, "z", nothing)
			})
		}))
		require.Zero(t, time.Since(began))
		require.NoError(t, t.a.Do(kept, "x", nothing), "a context that outlived its Do still counted as holding")
	})
}

func TestLeadCampaignsAgainAfterALoss(t *testing.T) {
	onCluster(t, func(t *cluster) {
		events := make(chan string, 10)
		lead := func(ctx context.Context, node *mutex.Node, name string) *call {
			return t.run(func() error {
				return node.Lead(ctx, "x", func(ctx context.Context, _ *mutex.Hold) error {
					events <- name + " leads"
					<-ctx.Done()
					time.Sleep(lease / 20)
					events <- name + " stops"
					return nil
				})
			})
		}
		leader := func() string {
			name, err := t.c.Leader(t.patiently(), "x")
			require.NoError(t, err)
			return name
		}
		require.Empty(t, leader())
		ctx, resign := context.WithCancel(t.patiently())
		a, b := lead(t.patiently(), t.a, "a"), lead(ctx, t.b, "b")
		require.Equal(t, "a leads", <-events)
		require.Equal(t, "a", leader())

		t.cut("a")
		require.ErrorContains(t, errorOf(t.c.Leader(t.patiently(), "x")), `no answer from ["a"]`)
		require.Equal(t, "a stops", <-events)
		require.Equal(t, "b leads", <-events)
		require.Equal(t, "b", leader())

		t.network.Heal()
		resign()
		require.ErrorIs(t, b.result(), context.Canceled)
		require.Equal(t, "b stops", <-events)
		require.Equal(t, "a leads", <-events)
		require.NoError(t, t.a.Close())
		require.ErrorIs(t, a.result(), mutex.ErrClosed)
	})
}

func TestLeadEndsWhenItsFunctionDoes(t *testing.T) {
	onCluster(t, func(t *cluster) {
		for _, result := range []error{nil, errJob, mutex.ErrLost} {
			require.Equal(t, result, t.a.Lead(t.patiently(), "x", func(context.Context, *mutex.Hold) error { return result }))
			t.unlock(t.lock(t.b, "x"))
		}
	})
}
