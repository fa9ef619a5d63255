package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

func TestALocalNodeKeepsHoldsThroughPausesAndViews(t *testing.T) {
	for _, algorithm := range []wire.Algorithm{wire.RicartAgrawala, wire.TokenRing} {
		// The wall clock stands still, so it is no help to the fences.
		l := NewLocal(LocalConfig{
			Locks: locks.Config{Name: "a", Lease: time.Second, FenceRange: 20}, Algorithm: algorithm, Wall: func() int64 { return 1 << 40 },
		})
		var now wire.Time
		step := func(input func()) {
			l.Begin(now)
			input()
			require.Greater(t, l.End(now), now)
			require.NoError(t, l.Locks.Check())
		}
		var kept locks.Request
		step(func() { l.Locks.Acquire(&kept, locks.Spec{Name: "kept"}) })
		last := kept.Fence()
		require.Greater(t, last, int64(1<<40))
		for range 100 {
			now += time.Hour
			var r locks.Request
			step(func() { l.Locks.Acquire(&r, locks.Spec{Name: "x"}) })
			require.Equal(t, locks.Held, r.State())
			require.Greater(t, r.Fence(), last, "a fence must rise")
			last = r.Fence()
			step(func() { l.Locks.Release(&r) })
		}
		require.Equal(t, locks.Held, kept.State())
		require.Greater(t, l.Standing(now).View.Epoch, uint64(5))
	}
}
