package mutex_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/history"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/mutex"
)

// A pausingClock suspends all machines at a random reading, and lets other goroutines run around each reading. So it
// tests what the simulator cannot, which is a pause in the middle of a step.
type pausingClock struct {
	start time.Time
	slept atomic.Int64
	on    atomic.Bool
}

func (f *pausingClock) option(cfg *mutex.Config) {
	machine := system.Attached(cfg)
	machine.Now = func() time.Duration {
		f.maybePause()
		defer f.maybePause()
		return time.Since(f.start) + time.Duration(f.slept.Load())
	}
	system.Attach(cfg, machine)
}

func (f *pausingClock) maybePause() {
	if f.on.Load() && rand.N(5000) == 0 {
		f.slept.Add(int64(rand.N(lease + lease/4)))
	}
	if rand.N(4) == 0 {
		runtime.Gosched()
	}
}

// A grantLog records the grants.
type grantLog struct {
	t        *cluster
	mu       sync.Mutex // Keeps a hold's successor from being recorded before it.
	recorder history.Recorder
}

func (w *grantLog) see(hold *mutex.Hold, kind history.Hold, names ...string) {
	ctx := hold.Context()
	w.mu.Lock()
	defer w.mu.Unlock()
	if hold.Err() != nil { // It may have been superseded by now.
		return
	}
	assert.True(w.t, ctx.Err() == nil || hold.Err() != nil || errors.Is(context.Cause(ctx), mutex.ErrClosed))
	kind.Fence = hold.Fence()
	for _, kind.Name = range names {
		w.recorder.Grant(kind, func() bool { return hold.Err() == nil || ctx.Err() == nil })
	}
}

// use does a random thing with a hold, and checks that its end is permanent.
func use(t *cluster, hold *mutex.Hold) {
	switch rand.N(8) {
	case 0:
		hold.ExpireAfter(rand.N(lease / 20))
	case 1:
		select {
		case <-hold.Wanted():
		case <-hold.Context().Done():
		case <-time.After(lease):
		}
	}
	ended := false
	for range rand.N(4) {
		time.Sleep(rand.N(lease / 40))
		err := hold.Err()
		assert.False(t, ended && (err == nil || hold.Remaining() > 0), "a hold came back")
		if ended = err != nil; ended {
			assert.Error(t, hold.Context().Err())
		}
	}
}

// call makes one random call.
func (w *grantLog) call(ctx context.Context, n *mutex.Node) (err error) {
	ctx, cancel := context.WithTimeout(ctx, rand.N(lease))
	defer cancel()
	all := []string{"x", "y", "z"}
	names, kind := []string{all[rand.N(len(all))]}, history.Hold{}
	var hold *mutex.Hold
	switch rand.N(9) {
	case 0:
		hold, err = n.TryLock(ctx, names[0])
	case 1:
		hold, err = n.Once(ctx, names[0], lease/20)
	case 2:
		kind.Shared = true
		hold, err = n.RLock(ctx, names[0])
	case 3:
		names = slices.Compact(append(names, all[rand.N(len(all))]))
		hold, err = n.LockAll(ctx, names...)
	case 4:
		kind.Limit, names[0] = 1+rand.N(2), "semaphore"
		hold, err = n.Acquire(ctx, names[0], kind.Limit)
	case 5:
		return n.Do(ctx, names[0], func(ctx context.Context, hold *mutex.Hold) error {
			w.see(hold, kind, names...)
			return w.call(ctx, n)
		})
	case 6:
		n.Status()
		return errors.Join(errorOf(n.Inspect(ctx, "")), n.Ready(ctx))
	default:
		hold, err = n.Lock(ctx, names[0])
	}
	if err != nil {
		return err
	}
	w.see(hold, kind, names...)
	use(w.t, hold)
	return hold.Unlock()
}

func TestEveryCallRacesWithPausesCutsAndClose(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		clock := pausingClock{start: time.Now()}
		w := grantLog{t: t}
		var callers sync.WaitGroup
		names, nodes, dirs := []string{"a", "b", "c"}, make([]*mutex.Node, 3), []string{t.TempDir(), t.TempDir(), t.TempDir()}
		start := func(i int) {
			n := t.start(names[i], clock.option, func(c *mutex.Config) { c.DataDir = dirs[i] })
			nodes[i] = n
			for range 4 {
				callers.Go(func() {
					for !errors.Is(w.call(t.Context(), n), mutex.ErrClosed) {
						time.Sleep(rand.N(lease / 40))
					}
				})
			}
		}
		for i := range nodes {
			start(i)
		}
		t.ready(nodes...)

		clock.on.Store(true)
		for range 12 {
			time.Sleep(rand.N(2 * lease))
			switch i := rand.N(len(nodes)); rand.N(3) {
			case 0:
				require.NoError(t, nodes[i].Close())
				start(i)
			case 1:
				t.cut(names[i])
				time.Sleep(rand.N(2 * lease))
				t.network.Heal()
			}
		}
		clock.on.Store(false)

		for _, n := range nodes {
			require.NoError(t, n.Ready(t.patiently()))
		}
		for _, n := range nodes {
			callers.Go(func() { assert.NoError(t, n.Close()) })
		}
		callers.Wait()
		holds := w.recorder.Take()
		require.NotEmpty(t, holds)
		require.NoError(t, history.Check(holds))
		for _, n := range nodes {
			stats := n.Status().Stats
			require.Zero(t, stats.Held+stats.Waiting)
		}
	})
}
