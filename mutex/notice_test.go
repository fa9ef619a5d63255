package mutex_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/peerlock/peerlock/mutex"
)

// A blockingLog is a log that can stop taking lines, as a pipe does when nobody reads it.
type blockingLog struct {
	stuck atomic.Bool
	freed chan struct{}
	lines *observer.ObservedLogs
}

func newBlockingLog() *blockingLog { return &blockingLog{freed: make(chan struct{})} }

func (c *blockingLog) option(cfg *mutex.Config) {
	core, lines := observer.New(zap.InfoLevel)
	c.lines = lines
	cfg.Logger = zap.New(core, zap.Hooks(func(zapcore.Entry) error {
		if c.stuck.Load() {
			<-c.freed
		}
		return nil
	}))
}

func TestStuckLogDelaysNoNotice(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		log := newBlockingLog()
		defer close(log.freed)
		a, b := t.start("a", log.option), t.start("b")
		t.ready(a, b, t.start("c"))
		log.stuck.Store(true)

		// The first loss gives the node's timers lines to write.
		for _, name := range []string{"x", "y"} {
			t.lock(a, "brief "+name).ExpireAfter(time.Millisecond)
			ctx := t.lock(a, name).Context()
			t.cut("a")
			t.lock(b, name)
			require.Equal(t, mutex.ErrLost, context.Cause(ctx), name)
			t.network.Heal()
			time.Sleep(5 * lease)
		}
	})
}

func TestStuckLogCostsNoLease(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		log := newBlockingLog()
		defer close(log.freed)
		log.stuck.Store(true)
		a := t.start("a", log.option, alone)
		t.ready(a)
		hold := t.lock(a, "x")
		time.Sleep(3 * lease)
		require.NoError(t, hold.Err())
	})
}

func TestStuckLogSaysHowMuchItMissed(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		const losses = 2000
		log := newBlockingLog()
		a := t.start("a", log.option, alone)
		t.ready(a)
		log.stuck.Store(true)
		for range losses {
			t.lock(a, "x").ExpireAfter(0)
		}
		close(log.freed)
		synctest.Wait()
		written := log.lines.FilterMessage("holds lost").Len()
		require.Less(t, written, losses)

		t.lock(a, "x").ExpireAfter(0)
		require.NoError(t, a.Close())
		require.Equal(t, 1, log.lines.FilterField(zap.Int("lines_skipped", losses-written)).Len())
	})
}

func TestTimersKeepTimeAfterASuspend(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		var clock suspendingClock
		a := t.start("a", clock.option, alone)
		t.ready(a)
		clock.ahead.Add(int64(time.Hour))
		time.Sleep(lease / 8)

		hold := t.lock(a, "x")
		ctx := hold.Context()
		hold.ExpireAfter(time.Millisecond)
		time.Sleep(time.Millisecond)
		require.True(t, isClosed(ctx.Done()))
	})
}
