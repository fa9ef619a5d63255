package discovery_test

import (
	"context"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/shell/discovery"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/testkit/bubble"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/wire"
)

// traffic counts what a node does, beside one peer and a seed at which nothing listens.
type traffic struct{ packets, swaps, rejoins, lookups atomic.Int64 }

func startPaced(t *testing.T, n *memnet.Network, i int, lease time.Duration) (*discovery.Discovery, *traffic) {
	addr, c := netip.MustParseAddrPort(gossipAddr(i)), new(traffic)
	plain := gossipSockets(t, n.Host(addr.Addr().String()), addr)
	g := plain
	g.Pace = system.Pace(lease)
	g.Send = func(data []byte, to netip.AddrPort) {
		c.packets.Add(1)
		plain.Send(data, to)
	}
	g.Dial = func(ctx context.Context, to string) (net.Conn, error) {
		if to == gossipAddr(3) {
			c.rejoins.Add(1)
		} else {
			c.swaps.Add(1)
		}
		return plain.Dial(ctx, to)
	}
	d, err := discovery.Start(discovery.Config{Gossip: g, Hints: func(wire.Hints) {}, Find: func(context.Context) ([]string, error) {
		c.lookups.Add(1)
		return gossipAddrs(1, 2, 3), nil
	}})
	require.NoError(t, err)
	t.Cleanup(d.Close)
	return d, c
}

func TestTrafficFallsInLineWithTheLease(t *testing.T) {
	count := func(lease time.Duration) (counts []int64) {
		bubble.Test(t, func(t *testing.T) {
			n := memnet.New()
			n.Host("10.0.0.3")
			_, c := startPaced(t, n, 1, lease)
			startPaced(t, n, 2, lease)
			all := []*atomic.Int64{&c.packets, &c.swaps, &c.rejoins, &c.lookups}
			time.Sleep(30 * lease)
			for _, counter := range all {
				counter.Store(0)
			}
			time.Sleep(300 * lease)
			for _, counter := range all {
				counts = append(counts, counter.Load())
			}
		})
		return counts
	}
	assert.InEpsilonSlice(t, count(2*time.Second), count(20*time.Second), 0.1)
}

func TestALongProbeDoesNotHoldUpClose(t *testing.T) {
	for wait := time.Duration(0); wait < 40*time.Second; wait += 4 * time.Second {
		bubble.Test(t, func(t *testing.T) {
			n := memnet.New()
			a, _ := startPaced(t, n, 1, 30*time.Second)
			b, _ := startPaced(t, n, 2, 30*time.Second)
			time.Sleep(time.Second)
			b.Close()
			time.Sleep(wait)
			start := time.Now()
			a.Close()
			assert.Zero(t, time.Since(start))
		})
	}
}
