package mutextest_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/mutex/mutextest"
)

// job works until it is told to stop.
func job(ctx context.Context, _ *mutex.Hold) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestJobStopsWhenItLosesTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := mutextest.New(t, 3)
		done := make(chan error, 1)
		go func() { done <- cluster.Node(0).Do(t.Context(), "report", job) }()
		time.Sleep(time.Second)
		require.Empty(t, done, "the job is running")

		cluster.Cut(0)
		_, err := cluster.Node(1).Lock(t.Context(), "report")
		require.NoError(t, err)
		require.Len(t, done, 1, "the job stopped before the lock moved")
		assert.ErrorIs(t, <-done, mutex.ErrLost)
	})
}

func onBothAlgorithms(t *testing.T, test func(*testing.T, func(*mutex.Config))) {
	for _, algorithm := range []mutex.Algorithm{mutex.RicartAgrawala, mutex.TokenRing} {
		t.Run(fmt.Sprint(algorithm), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, func(cfg *mutex.Config) { cfg.Algorithm = algorithm })
			})
		})
	}
}

func lock(t *testing.T, node *mutex.Node) *mutex.Hold {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	hold, err := node.Lock(ctx, "x")
	require.NoError(t, err)
	return hold
}

func TestCutPartsTheClusterUntilHeal(t *testing.T) {
	onBothAlgorithms(t, func(t *testing.T, algorithm func(*mutex.Config)) {
		cluster := mutextest.New(t, 5, algorithm)
		first := lock(t, cluster.Node(4))
		cluster.Cut(0, 1)
		time.Sleep(5 * time.Second)
		assert.Equal(t, []string{"node2", "node3", "node4"}, cluster.Node(2).Members())
		_, err := cluster.Node(0).TryLock(t.Context(), "x")
		assert.ErrorIs(t, err, mutex.ErrNoQuorum)

		cluster.Heal()
		require.NoError(t, first.Unlock())
		assert.Greater(t, lock(t, cluster.Node(0)).Fence(), first.Fence())
	})
}

func TestCrashEndsHoldsAtOnceButTellsNobody(t *testing.T) {
	onBothAlgorithms(t, func(t *testing.T, algorithm func(*mutex.Config)) {
		cluster := mutextest.New(t, 3, algorithm)
		first := lock(t, cluster.Node(0))
		crashed := time.Now()
		cluster.Crash(0)
		assert.ErrorIs(t, first.Err(), mutex.ErrLost)
		assert.Error(t, first.Context().Err())
		_, err := cluster.Node(0).Lock(t.Context(), "y")
		assert.ErrorIs(t, err, mutex.ErrClosed)

		second := lock(t, cluster.Node(1))
		assert.Greater(t, time.Since(crashed), time.Second, "the lease had to run out")
		require.NoError(t, second.Unlock())
		cluster.Restart(0)
		assert.Greater(t, lock(t, cluster.Node(0)).Fence(), second.Fence())
	})
}

func TestRestartKeepsDataDir(t *testing.T) {
	onBothAlgorithms(t, func(t *testing.T, algorithm func(*mutex.Config)) {
		cluster := mutextest.New(t, 3, algorithm, func(cfg *mutex.Config) { cfg.DataDir = t.TempDir() })
		first := lock(t, cluster.Node(2))
		cluster.Crash(2)
		cluster.Restart(0)
		cluster.Restart(1)
		assert.Greater(t, lock(t, cluster.Node(0)).Fence(), first.Fence(), "two of three are enough")
	})
}

func TestWorksInRealTime(t *testing.T) {
	assert.NoError(t, lock(t, mutextest.New(t, 1).Node(0)).Unlock())
}

// A doomed test keeps the message that it fails with.
type doomed struct {
	testing.TB
	message chan string
}

func (d doomed) Fatalf(format string, args ...any) {
	d.message <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestMisuseFailsTheTestAndSaysWhy(t *testing.T) {
	for want, misuse := range map[string]func(testing.TB){
		"nodes, not 0":       func(t testing.TB) { mutextest.New(t, 0) },
		"there is no node 1": func(t testing.TB) { mutextest.New(t, 1).Cut(1) },
		"Lease":              func(t testing.TB) { mutextest.New(t, 1, func(cfg *mutex.Config) { cfg.Lease = -1 }) },
		"1 of 2 expected":    func(t testing.TB) { mutextest.New(t, 1, func(cfg *mutex.Config) { cfg.Expect = 2 }) },
	} {
		synctest.Test(t, func(t *testing.T) {
			d := doomed{t, make(chan string, 1)}
			go func() {
				defer close(d.message)
				misuse(d)
			}()
			assert.Contains(t, <-d.message, want)
		})
	}
}

func TestATestMayEndWhileNodesHoldWaitOrClose(t *testing.T) {
	for _, lease := range []time.Duration{200 * time.Millisecond, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			cluster := mutextest.New(t, 3, func(cfg *mutex.Config) { cfg.Lease = lease })
			lock(t, cluster.Node(0))
			go func() {
				_, err := cluster.Node(1).Lock(context.Background(), "x")
				assert.ErrorIs(t, err, mutex.ErrClosed)
			}()
			go cluster.Node(0).Close()
			synctest.Wait()
		})
	}
}

func TestGuestsCanBeCutCrashedAndRestarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := mutextest.New(t, 4, func(c *mutex.Config) { c.Guest = c.Name == "node3" })
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		epoch := cluster.Node(0).Status().Epoch
		for _, fail := range []func(){func() { cluster.Cut(3) }, func() { cluster.Crash(3) }} {
			first, err := cluster.Node(3).Lock(ctx, "x")
			require.NoError(t, err)
			fail()
			second, err := cluster.Node(0).Lock(ctx, "x")
			require.NoError(t, err)
			require.ErrorIs(t, first.Err(), mutex.ErrLost)
			require.NoError(t, second.Unlock())
			cluster.Heal()
			cluster.Restart(3)
		}
		require.NoError(t, cluster.Node(3).Ready(ctx))
		require.Equal(t, []string{"node0", "node1", "node2"}, cluster.Node(3).Members())
		require.Equal(t, epoch, cluster.Node(0).Status().Epoch)
	})
}
