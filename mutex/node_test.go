package mutex_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

func TestCloseDrainsItsHolders(t *testing.T) {
	onCluster(t, func(t *cluster) {
		hold, unasked := t.lock(t.a, "x"), t.lock(t.a, "y")
		ctx := hold.Context()
		local, remote := t.queue(t.a, "x"), t.queue(t.b, "y")
		closing := t.run(t.a.Close)
		require.ErrorIs(t, local.result(), mutex.ErrClosed)
		require.ErrorIs(t, errorOf(t.a.Lock(t.patiently(), "z")), mutex.ErrClosed)
		require.ErrorIs(t, t.a.Ready(t.patiently()), mutex.ErrClosed)
		require.Equal(t, "this node is closing", t.a.Status().Why)
		require.Equal(t, mutex.ErrClosed, context.Cause(ctx))
		require.Equal(t, mutex.ErrClosed, context.Cause(unasked.Context()))

		time.Sleep(lease - 1)
		require.NoError(t, hold.Err())
		require.EqualValues(t, 1, hold.Remaining())
		require.True(t, remote.waits())
		require.True(t, closing.waits())
		t.unlock(hold, unasked)
		t.unlock(remote.granted())
		require.NoError(t, closing.result())
		require.Equal(t, []string{"b", "c"}, t.b.Members())
	})
}

func TestCloseWaitsForNothingElse(t *testing.T) {
	onCluster(t, func(t *cluster) {
		time.Sleep(lease)
		hold := t.lock(t.a, "x")
		first, second := t.run(t.a.Close), t.run(t.a.Close)
		began := time.Now()
		t.unlock(hold)
		require.Equal(t, []string{"b", "c"}, t.b.Members())
		t.unlock(t.lock(t.b, "x"))
		require.Zero(t, time.Since(began))
		require.NoError(t, first.result())
		require.NoError(t, second.result())
	})
}

func TestCloseEndsAHoldThatIsNotUnlockedInTime(t *testing.T) {
	onCluster(t, func(t *cluster) {
		hold, limited := t.lock(t.a, "x"), t.lock(t.a, "y")
		limited.ExpireAfter(lease / 2)
		waiter, began := t.queue(t.b, "x"), time.Now()
		closing := t.run(t.a.Close)
		hold.ExpireAfter(time.Hour)
		require.Equal(t, lease/2, limited.Remaining())

		t.unlock(waiter.granted())
		require.Equal(t, lease, time.Since(began))
		require.ErrorIs(t, hold.Err(), mutex.ErrLost)
		require.NoError(t, closing.result())
		require.ErrorIs(t, hold.Unlock(), mutex.ErrLost)
	})
}

func TestCloseWithoutQuorum(t *testing.T) {
	onCluster(t, func(t *cluster) {
		hold := t.lock(t.a, "x")
		t.cut("a")
		began := time.Now()
		require.NoError(t, t.a.Close())
		require.LessOrEqual(t, time.Since(began), 2*lease)
		require.ErrorIs(t, hold.Err(), mutex.ErrLost)
	})
}

func TestClosedNodeAnswersEveryCall(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		a, ctx := t.start("a"), t.patiently()
		ready := t.run(func() error { return a.Ready(ctx) })
		require.NoError(t, a.Close())
		for _, err := range []error{
			ready.result(), a.Recover(ctx), a.Do(ctx, "x", nothing), a.Lead(ctx, "x", nothing),
			errorOf(a.TryLock(ctx, "x")), errorOf(a.Inspect(ctx, "x")), errorOf(a.Leader(ctx, "x")),
		} {
			require.ErrorIs(t, err, mutex.ErrClosed)
		}
		require.ErrorIs(t, a.Unlock("x"), mutex.ErrNotHeld)
		require.Nil(t, a.Members())
		require.Equal(t, "this node is closed", a.Status().Why)
	})
}

func TestDiscoverFindsPeers(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		t.form(func(cfg *mutex.Config) {
			cfg.Join = nil
			cfg.Discover = func(context.Context) ([]string, error) { return []string{"10.0.0.2"}, nil }
		})
		require.Equal(t, []string{"a", "b", "c"}, t.a.Members())
	})
}

func TestSecretsOfARollout(t *testing.T) {
	const old, next = "the old secret of the cluster", "the next secret of the cluster"
	secrets := func(own string, accepted ...string) option {
		return func(cfg *mutex.Config) { cfg.Insecure, cfg.Secret, cfg.AcceptSecrets = false, own, accepted }
	}
	onNetwork(t, func(t *cluster) {
		t.ready(t.start("a", secrets(old, next)), t.start("b", secrets(next, old)), t.start("c", secrets(next, old)))
		err := t.start("d", secrets("the secret of a stranger")).Ready(t.within(lease))
		require.ErrorIs(t, err, mutex.ErrNoQuorum)
		require.ErrorContains(t, err, "Secret")
	})
}

func dataDirs(t *cluster) option {
	root := t.TempDir()
	return func(cfg *mutex.Config) { cfg.DataDir = filepath.Join(root, cfg.Name) }
}

func unnamed(cfg *mutex.Config) { cfg.Name = "" }

func TestDataDirOutlastsAPowerCut(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		dirs := dataDirs(t)
		t.form(dirs)
		before := t.lock(t.c, "x")
		for _, h := range t.hosts {
			h.Crash()
		}
		for _, node := range []*mutex.Node{t.a, t.b, t.c} {
			require.NoError(t, node.Close())
		}
		a, _ := t.start("a", dirs, unnamed), t.start("b", dirs, unnamed)
		after := t.lock(a, "x")
		require.Greater(t, after.Fence(), before.Fence())
		require.Equal(t, []string{"a", "b"}, a.Members())
		t.unlock(after)
	})
}

func TestARestartedNodeWaitsOutItsEarlierLeases(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		dirs := dataDirs(t)
		t.form(dirs)
		hold := t.lock(t.a, "x")
		waiter := t.queue(t.b, "x")
		certain := hold.Remaining()

		// The copy is the disk as a crash would leave it, with no time spent in closing.
		t.hosts["a"].Crash()
		old, copied := mutex.Config{Name: "a"}, t.TempDir()
		dirs(&old)
		require.NoError(t, os.CopyFS(copied, os.DirFS(old.DataDir)))
		began := time.Now()
		a := t.start("a", func(cfg *mutex.Config) { cfg.DataDir = copied })
		t.unlock(waiter.granted())
		require.GreaterOrEqual(t, time.Since(began), certain+lease/10)
		require.NoError(t, a.Ready(t.patiently()))
		require.Equal(t, []string{"a", "b", "c"}, a.Members())
	})
}

func TestFailedStartFreesWhatItTook(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		cfg := t.config("a", alone, dataDirs(t))
		fails := func(change option, want string) {
			changed := cfg
			change(&changed)
			require.ErrorContains(t, errorOf(mutex.Start(changed)), want)
		}
		fails(func(cfg *mutex.Config) { cfg.Insecure = false }, "Secret")
		fails(func(cfg *mutex.Config) { cfg.Join = []string{"http://b"} }, "Join")
		node, err := mutex.Start(cfg)
		require.NoError(t, err)
		t.ready(node)
		fails(func(cfg *mutex.Config) { cfg.Bind += ":1234" }, "another node is using it")
		fails(func(cfg *mutex.Config) { cfg.DataDir = "" }, "Bind")
		require.NoError(t, node.Close())

		fails(func(cfg *mutex.Config) { cfg.Name = "b" }, `belongs to the node "a"`)
		node, err = mutex.Start(cfg)
		require.NoError(t, err)
		require.NoError(t, node.Close())
	})
}

func TestRecover(t *testing.T) {
	onCluster(t, func(t *cluster) {
		require.ErrorContains(t, t.a.Recover(t.patiently()), "needs no recovery")
		before := t.lock(t.b, "x")
		t.hosts["c"].Crash()
		t.crash("b", t.b)
		require.ErrorContains(t, t.a.Ready(t.within(0)), "Recover")
		require.Equal(t, []string{"b", "c"}, t.a.Status().Missing)

		require.ErrorIs(t, t.a.Recover(t.within(lease/2)), context.DeadlineExceeded)
		require.ErrorIs(t, t.a.Ready(t.within(5*lease)), mutex.ErrNoQuorum, "a cancelled recovery went on")

		require.NoError(t, t.a.Recover(t.patiently()))
		require.Equal(t, []string{"a"}, t.a.Members())
		after := t.lock(t.a, "x")
		require.Greater(t, after.Fence(), before.Fence())
		t.unlock(after)
	})
}

func TestRecoverAfterNeverServesOneNodeAlone(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		t.form(func(cfg *mutex.Config) { cfg.RecoverAfter = 5 * lease })
		t.hosts["c"].Crash()
		t.crash("b", t.b)
		time.Sleep(lease)
		require.ErrorIs(t, t.a.Ready(t.within(20*lease)), mutex.ErrNoQuorum)
	})
}
