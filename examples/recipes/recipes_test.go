package recipes

import (
	"context"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/mutex/mutextest"
)

func TestThePageShowsThisCode(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	page, code, sql := read("../../docs/recipes.md"), read("recipes.go")+read("forward.go")+read("conflict.go")+read("recipes_test.go"), read("../fencing/account.go")
	blocks := regexp.MustCompile("(?s)```(go|sql)\n(.*?)\n```").FindAllStringSubmatch(page, -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		if block[1] == "go" {
			assert.True(t, strings.Contains(code, block[2]), "this is not in the package:\n%s", block[2])
			continue
		}
		for statement := range strings.SplitSeq(block[2], "\n") {
			assert.True(t, strings.Contains(sql, statement), "this is not in the fencing example:\n%s", statement)
		}
	}
}

func TestRelayStopsWhenItLosesTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := mutextest.New(t, 3)
		var running atomic.Bool
		relay := func(ctx context.Context) error {
			running.Store(true)
			defer running.Store(false)
			<-ctx.Done()
			return nil
		}
		go func() { _ = relayForEver(t.Context(), cluster.Node(0), relay) }()
		time.Sleep(time.Second)
		require.True(t, running.Load())

		cluster.Cut(0)
		_, err := cluster.Node(1).Lock(t.Context(), "outbox")
		require.NoError(t, err)
		require.False(t, running.Load(), "it must stop before anyone else starts")
	})
}

func onBothAlgorithms(t *testing.T, test func(*testing.T, *mutextest.Cluster)) {
	for _, algorithm := range []mutex.Algorithm{mutex.RicartAgrawala, mutex.TokenRing} {
		t.Run(algorithm.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, mutextest.New(t, 3, func(c *mutex.Config) { c.Algorithm = algorithm }))
			})
		})
	}
}

// Six callers on three nodes follow each recipe, a moment apart.
func TestHowManyRunAndHowManyAtOnce(t *testing.T) {
	type work = func(context.Context) error
	for name, c := range map[string]struct {
		recipe       func(context.Context, *mutex.Node, work) error
		runs, atOnce int
	}{
		"bill": {func(ctx context.Context, node *mutex.Node, f work) error { return bill(ctx, node, "ann", f) }, 6, 1},
		"transfer": {func(ctx context.Context, node *mutex.Node, f work) error {
			return transfer(ctx, node, "bob", "ann", func(ctx context.Context, _ int64) error { return f(ctx) })
		}, 6, 1},
		"compactUnlessBusy": {compactUnlessBusy, 1, 1},
		"readIndex":         {readIndex, 6, 6},
		"export":            {export, 6, 4},
		"relayForEver":      {relayForEver, 6, 1},
		"onTheHour":         {onTheHour, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			onBothAlgorithms(t, func(t *testing.T, cluster *mutextest.Cluster) {
				var mu sync.Mutex
				var runs, inside, atOnce int
				job := func(context.Context) error {
					mu.Lock()
					runs, inside, atOnce = runs+1, inside+1, max(atOnce, inside+1)
					mu.Unlock()
					time.Sleep(time.Second)
					mu.Lock()
					defer mu.Unlock()
					inside--
					return nil
				}
				var callers sync.WaitGroup
				for i := range 6 {
					callers.Go(func() { assert.NoError(t, c.recipe(t.Context(), cluster.Node(i%3), job)) })
					time.Sleep(50 * time.Millisecond)
				}
				callers.Wait()
				assert.Equal(t, c.runs, runs)
				assert.Equal(t, c.atOnce, atOnce)
			})
		})
	}
}

func TestACallEndsBeforeTheNextHolderStarts(t *testing.T) {
	onBothAlgorithms(t, func(t *testing.T, cluster *mutextest.Cluster) {
		hold, err := cluster.Node(0).Lock(t.Context(), "x")
		require.NoError(t, err)
		cluster.Cut(0)
		require.NoError(t, callWhileCertain(hold, func(ctx context.Context) error {
			deadline, limited := ctx.Deadline()
			require.True(t, limited)
			require.NoError(t, ctx.Err())
			_, err := cluster.Node(1).Lock(t.Context(), "x")
			assert.True(t, time.Now().After(deadline))
			return err
		}))
	})
}

func TestLongWorkMakesWayAndIsCutShortWhenItHangs(t *testing.T) {
	onBothAlgorithms(t, func(t *testing.T, cluster *mutextest.Cluster) {
		var steps atomic.Int32
		ended := make(chan error)
		go func() {
			ended <- migrate(t.Context(), cluster.Node(0), func(ctx context.Context) (bool, error) {
				time.Sleep(time.Second)
				if steps.Add(1) == 5 {
					<-ctx.Done()
				}
				return false, nil
			})
		}()
		time.Sleep(1500 * time.Millisecond)
		hold, err := cluster.Node(1).Lock(t.Context(), "table")
		require.NoError(t, err)
		assert.EqualValues(t, 2, steps.Load())
		require.NoError(t, hold.Unlock())
		require.ErrorIs(t, <-ended, mutex.ErrLost)
		assert.EqualValues(t, 5, steps.Load())
	})
}
