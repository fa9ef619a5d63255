package mutex_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/system/clock"
	"github.com/peerlock/peerlock/internal/testkit/bubble"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/mutex"
)

// A noNetwork panics at any use.
type noNetwork struct{ system.Network }

// onLocalNode runs f with a Local node of each algorithm, in virtual time. Pause moves the node's clock, and fires no timer.
func onLocalNode(t *testing.T, f func(t *testing.T, node *mutex.Node, pause func(time.Duration))) {
	for _, algorithm := range []mutex.Algorithm{mutex.RicartAgrawala, mutex.TokenRing} {
		t.Run(algorithm.String(), func(t *testing.T) {
			bubble.Test(t, func(t *testing.T) {
				var paused atomic.Int64
				c, cfg := clock.New(), mutex.Config{Local: true, Name: "a", Algorithm: algorithm}
				system.Attach(&cfg, system.Machine{Network: noNetwork{}, Now: func() wire.Time { return c.Now() + wire.Time(paused.Load()) }})
				node, err := mutex.Start(cfg)
				require.NoError(t, err)
				defer func() { assert.NoError(t, node.Close()) }()
				f(t, node, func(d time.Duration) { paused.Add(int64(d)) })
			})
		})
	}
}

func TestALocalNodeGrantsEveryKindOfLockAtOnce(t *testing.T) {
	onLocalNode(t, func(t *testing.T, node *mutex.Node, _ func(time.Duration)) {
		began, ctx := time.Now(), mutex.WithMaxWait(t.Context(), 0)
		require.True(t, node.Status().Ready)
		for kind, lock := range map[string]func() (*mutex.Hold, error){
			"Lock":    func() (*mutex.Hold, error) { return node.Lock(ctx, "x") },
			"LockAll": func() (*mutex.Hold, error) { return node.LockAll(ctx, "y", "z") },
			"Acquire": func() (*mutex.Hold, error) { return node.Acquire(ctx, "s", 1) },
			"Once":    func() (*mutex.Hold, error) { return node.Once(ctx, "o", time.Hour) },
		} {
			hold, err := lock()
			require.NoError(t, err, kind)
			defer hold.Unlock()
			_, err = lock()
			require.ErrorIs(t, err, mutex.ErrLocked, kind)
		}
		assert.Zero(t, time.Since(began))

		leader, err := node.Leader(ctx, "x")
		require.NoError(t, err)
		assert.Equal(t, "a", leader)
		overview, err := node.Overview(ctx, "")
		require.NoError(t, err)
		assert.Equal(t, 4, overview.Nodes[0].Held)
		assert.Len(t, overview.Status.Warnings, 1)
		history, err := node.History(ctx, "o", began.Add(-time.Hour))
		require.NoError(t, err)
		assert.True(t, history[len(history)-1].Ongoing)
	})
}

func TestALocalNodeRunsEveryPartOfAShare(t *testing.T) {
	onLocalNode(t, func(t *testing.T, node *mutex.Node, _ func(time.Duration)) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var started atomic.Int64
		err := node.Share(ctx, "s", 5, func(ctx context.Context, _ int, _ *mutex.Hold) error {
			started.Add(1)
			<-ctx.Done()
			return nil
		})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.EqualValues(t, 5, started.Load())
	})
}

func TestALocalHoldOutlastsAPauseButNotClose(t *testing.T) {
	onLocalNode(t, func(t *testing.T, node *mutex.Node, pause func(time.Duration)) {
		hold, err := node.Lock(t.Context(), "x")
		require.NoError(t, err)
		pause(time.Hour)
		time.Sleep(time.Minute)
		require.NoError(t, hold.Err())
		assert.InDelta(t, 1625*time.Millisecond, hold.Remaining(), float64(125*time.Millisecond))

		began := time.Now()
		closed := make(chan error)
		go func() { closed <- node.Close() }()
		synctest.Wait()
		assert.Equal(t, mutex.ErrClosed, context.Cause(hold.Context()))
		require.NoError(t, errors.Join(hold.Err(), <-closed))
		assert.Equal(t, 2*time.Second, time.Since(began))
		require.ErrorIs(t, hold.Err(), mutex.ErrLost)
		_, err = node.Lock(t.Context(), "y")
		require.ErrorIs(t, err, mutex.ErrClosed)
		assert.False(t, node.Status().Ready)
	})
}

func TestEveryCallOnAClosedLocalNodeSaysSo(t *testing.T) {
	onLocalNode(t, func(t *testing.T, node *mutex.Node, _ func(time.Duration)) {
		require.NoError(t, node.Close())
		ctx, work := t.Context(), func(context.Context, *mutex.Hold) error { return nil }
		errs := map[string]error{"Ready": node.Ready(ctx), "Lead": node.Lead(ctx, "x", work)}
		errs["Share"] = node.Share(ctx, "x", 1, func(context.Context, int, *mutex.Hold) error { return nil })
		_, errs["Once"] = node.Once(ctx, "x", time.Hour)
		_, errs["Leader"] = node.Leader(ctx, "x")
		_, errs["Inspect"] = node.Inspect(ctx, "x")
		_, errs["Overview"] = node.Overview(ctx, "")
		_, errs["History"] = node.History(ctx, "", time.Time{})
		for _, err := range node.WatchLeader(ctx, "x") {
			errs["WatchLeader"] = err
		}
		for call, err := range errs {
			assert.ErrorIs(t, err, mutex.ErrClosed, call)
		}
		assert.Empty(t, node.Members())
	})
}

func TestLocalIsRefusedBesideOtherNodes(t *testing.T) {
	nobody := func(context.Context) ([]string, error) { return nil, nil }
	for setting, cfg := range map[string]mutex.Config{
		"Join": {Join: []string{"box1"}}, "Discover": {Discover: nobody}, "Roster": {Roster: nobody}, "Expect": {Expect: 1},
		"Guest": {Guest: true}, "Bind": {Bind: ":1"}, "Advertise": {Advertise: "box1"}, "DataDir": {DataDir: "x"},
	} {
		cfg.Local = true
		_, err := mutex.Start(cfg)
		assert.ErrorContains(t, err, "leave "+setting+" unset, or unset Local")
	}
}
