package discovery_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/peerlock/peerlock/internal/shell/discovery"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/testkit/bubble"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/wire"
)

// A gossiper is discovery by itself on host number i, over plain sockets.
type gossiper struct {
	*discovery.Discovery
	host *memnet.Host
	logs *observer.ObservedLogs

	mu    sync.Mutex
	hints wire.Hints
}

func gossipAddr(i int) string { return fmt.Sprintf("10.0.0.%d:7946", i) }

func gossipAddrs(hosts ...int) []string {
	var addrs []string
	for _, i := range hosts {
		addrs = append(addrs, gossipAddr(i))
	}
	return addrs
}

func startGossiper(t *testing.T, n *memnet.Network, i int, cfg discovery.Config) *gossiper {
	addr := netip.MustParseAddrPort(gossipAddr(i))
	g := &gossiper{host: n.Host(addr.Addr().String())}
	core, logs := observer.New(zap.DebugLevel)
	g.logs, cfg.Logger = logs, zap.New(core)
	cfg.Gossip, cfg.Port = gossipSockets(t, g.host, addr), 7946
	cfg.Hints = func(h wire.Hints) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.hints = h
	}
	var err error
	g.Discovery, err = discovery.Start(cfg)
	require.NoError(t, err)
	t.Cleanup(g.Close)
	return g
}

func gossipSockets(t *testing.T, h *memnet.Host, addr netip.AddrPort) system.Gossip {
	tcp, err := h.Listen(":7946")
	require.NoError(t, err)
	udp, err := h.ListenPacket(":7946")
	require.NoError(t, err)
	packets, streams, done := make(chan system.Packet), make(chan net.Conn), make(chan struct{})
	t.Cleanup(func() {
		h.Crash()
		close(done)
	})
	go func() {
		for conn, err := tcp.Accept(); err == nil; conn, err = tcp.Accept() {
			select {
			case streams <- conn:
			case <-done:
			}
		}
	}()
	go func() {
		buffer := make([]byte, 2048)
		for size, from, err := udp.ReadFrom(buffer); err == nil; size, from, err = udp.ReadFrom(buffer) {
			select {
			case packets <- system.Packet{Data: slices.Clone(buffer[:size]), From: from}:
			case <-done:
			}
		}
	}()
	send := func(data []byte, to netip.AddrPort) { _, _ = udp.WriteTo(data, net.UDPAddrFromAddrPort(to)) }
	watchOwnAddr := func() (netip.AddrPort, error) { return netip.AddrPortFrom(h.IP(), addr.Port()), nil }
	bound := netip.AddrPortFrom(netip.IPv4Unspecified(), addr.Port())
	none := func() []netip.Addr { return nil }
	return system.Gossip{Candidates: none, Addr: addr, Bound: bound, Network: h, Relocate: watchOwnAddr, Send: send, Packets: packets, Dial: h.Dial, Streams: streams}
}

func gossipJoin(entries ...string) discovery.Config {
	return discovery.Config{Join: entries}
}

// after returns the latest hints once some time has passed.
func (g *gossiper) after(wait time.Duration) wire.Hints {
	time.Sleep(wait)
	synctest.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.hints
}

// withoutEntries leaves out what TestEachOtherHostIsCountedOnce checks.
func withoutEntries(h wire.Hints) wire.Hints {
	h.Entries = nil
	return h
}

// explain returns what discovery adds about a node that cannot grant, and about one of its peers.
func (g *gossiper) explain(peer int) (why, problem string) {
	r := wire.Report{Why: "stuck", Peers: []wire.PeerReport{{Addr: gossipAddr(peer), Heard: true}}}
	g.Explain(&r)
	return r.Why, r.Peers[0].Problem
}

func TestDiscoveryFindsEveryoneThroughASeedThatStartsLast(t *testing.T) {
	for _, blocked := range []bool{false, true} {
		bubble.Test(t, func(t *testing.T) {
			n := memnet.New()
			n.SetDelay(time.Millisecond)
			b, c := startGossiper(t, n, 2, gossipJoin(" 10.0.0.1\r\n")), startGossiper(t, n, 3, gossipJoin(gossipAddr(1)))
			b.host.BlockUDP(blocked)
			c.host.BlockUDP(blocked)
			n.Host("10.0.0.1")
			assert.Equal(t, wire.Hints{JoinAddrs: gossipAddrs(1)}, withoutEntries(b.after(0)))
			time.Sleep(time.Minute)

			a := startGossiper(t, n, 1, gossipJoin())
			assert.Equal(t, gossipAddrs(2, 3), a.after(400*time.Millisecond).Alive)
			assert.Equal(t, gossipAddrs(1, 3), b.after(0).Alive)
			assert.Equal(t, gossipAddrs(1, 2), c.after(0).Alive)
		})
	}
}

func TestDiscoveryFollowsADNSName(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		n := memnet.New()
		a := startGossiper(t, n, 1, gossipJoin("Peers.test"))
		startGossiper(t, n, 2, gossipJoin())
		assert.Empty(t, a.after(time.Minute).JoinAddrs)
		why, _ := a.explain(2)
		assert.Contains(t, why, `stuck; the name "peers.test" does not resolve`)
		assert.Equal(t, 1, a.logs.FilterLevelExact(zap.WarnLevel).Len())

		n.SetName("peers.test", "10.0.0.1", "10.0.0.2")
		assert.Equal(t, wire.Hints{JoinAddrs: gossipAddrs(2), Alive: gossipAddrs(2)}, withoutEntries(a.after(time.Second)))
		why, _ = a.explain(2)
		assert.Equal(t, "stuck", why)

		n.RemoveName("peers.test")
		assert.Equal(t, gossipAddrs(2), a.after(time.Minute).JoinAddrs, "an outage takes no seed away")
		n.SetName("peers.test", "10.0.0.3")
		assert.Equal(t, gossipAddrs(3), a.after(5*time.Second).JoinAddrs)
	})
}

func TestDiscoveryAsksTheUsersFunction(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		n := memnet.New()
		var calls atomic.Int32
		a := startGossiper(t, n, 1, discovery.Config{Find: func(context.Context) ([]string, error) {
			if calls.Add(1) == 1 {
				return nil, errors.New("throttled")
			}
			return []string{"http://x", "10.0.0.2"}, nil
		}})
		startGossiper(t, n, 2, gossipJoin())
		assert.Empty(t, a.after(0).JoinAddrs)
		why, _ := a.explain(2)
		assert.Contains(t, why, "throttled")

		assert.Equal(t, gossipAddrs(2), a.after(time.Minute).Alive)
		why, _ = a.explain(2)
		assert.Contains(t, why, `"http://x" is no address`)
		assert.Less(t, calls.Load(), int32(20))
	})
}

func TestDiscoveryRefusesABadJoinEntry(t *testing.T) {
	for _, entry := range []string{"", ":7946", "0.0.0.0:7946", "peer", "peer:0", "peer:http", "tcp://peer:1"} {
		_, err := discovery.Start(gossipJoin("10.0.0.1:7946", entry))
		assert.ErrorContains(t, err, fmt.Sprintf("Join entry %q", entry))
	}
}

func TestDiscoveryRejoinsTrackedAddressesAfterALongCut(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		n := memnet.New()
		a, b := startGossiper(t, n, 1, gossipJoin()), startGossiper(t, n, 2, gossipJoin())
		a.Track(gossipAddrs(2))
		require.Equal(t, gossipAddrs(1), b.after(time.Second).Alive)
		n.Cut(a.host, b.host)
		assert.Equal(t, wire.Hints{Dead: gossipAddrs(2)}, a.after(10*time.Minute))
		n.Heal()
		assert.Equal(t, wire.Hints{Alive: gossipAddrs(2)}, a.after(time.Second))
		assert.Equal(t, wire.Hints{Alive: gossipAddrs(1)}, b.after(0))
		assert.Equal(t, a.logs.Len(), a.logs.FilterLevelExact(zap.DebugLevel).Len())
		assert.NotZero(t, a.logs.FilterMessage("gossip").Len())
	})
}

func TestDiscoveryNamesAPeerWhoseUDPIsBlocked(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		n := memnet.New()
		a := startGossiper(t, n, 1, gossipJoin(gossipAddrs(2, 3)...))
		b := startGossiper(t, n, 2, gossipJoin())
		startGossiper(t, n, 3, gossipJoin())
		b.host.BlockUDP(true)
		assert.Equal(t, gossipAddrs(2, 3), a.after(time.Minute).Alive)
		_, problem := a.explain(2)
		assert.Contains(t, problem, "UDP between 10.0.0.1:7946 and 10.0.0.2:7946")
		_, problem = a.explain(3)
		assert.Empty(t, problem)

		b.host.BlockUDP(false)
		a.after(5 * time.Second)
		_, problem = a.explain(2)
		assert.Empty(t, problem)
	})
}

// A bubble fails if a goroutine is left in it, and its clock stops when the test returns.
func TestDiscoveryClosesAtAnyMomentAndLeavesNoGoroutine(t *testing.T) {
	for wait := time.Duration(0); wait < 8*time.Second; wait += 250 * time.Millisecond {
		bubble.Test(t, func(t *testing.T) {
			n := memnet.New()
			b := startGossiper(t, n, 2, gossipJoin())
			a := startGossiper(t, n, 1, gossipJoin(gossipAddr(2), "10.0.0.9", "nowhere.test"))
			time.Sleep(time.Second)
			b.host.Freeze()
			b.Close()
			time.Sleep(wait)
			start := time.Now()
			a.Close()
			assert.Zero(t, time.Since(start))
		})
	}
}

func TestDiscoveryClosesAtOnceAmongHealthyPeers(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		n := memnet.New()
		startGossiper(t, n, 2, gossipJoin())
		a := startGossiper(t, n, 1, gossipJoin(gossipAddr(2)))
		time.Sleep(5 * time.Second)
		start := time.Now()
		a.Close()
		assert.Zero(t, time.Since(start))
	})
}

func TestDiscoveryClosesWhileTheUsersFunctionHangs(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		hung := make(chan struct{})
		defer close(hung)
		a := startGossiper(t, memnet.New(), 1, discovery.Config{
			Join: gossipAddrs(2),
			Find: func(context.Context) ([]string, error) { <-hung; return nil, nil },
		})
		assert.Equal(t, gossipAddrs(2), a.after(0).JoinAddrs)
		a.Close()
	})
}

func TestDiscoveryIsLookingUntilEveryLookupHasEnded(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		a := startGossiper(t, memnet.New(), 1, discovery.Config{
			Join: []string{gossipAddr(2), "nowhere.test"},
			Find: func(ctx context.Context) ([]string, error) { <-ctx.Done(); return nil, ctx.Err() },
		})
		assert.Equal(t, wire.Hints{JoinAddrs: gossipAddrs(2), Looking: true}, withoutEntries(a.after(9*time.Second)))
		assert.Equal(t, wire.Hints{JoinAddrs: gossipAddrs(2)}, withoutEntries(a.after(2*time.Second)))
	})
}

func TestGossipFillsPacketsToTheLimitAndNoFurther(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		n := memnet.New()
		for i := range 40 {
			startGossiper(t, n, 1+i, gossipJoin(gossipAddr(1)))
		}
		time.Sleep(2 * time.Second)
		assert.LessOrEqual(t, n.LargestPacket(), system.MaxPacket)
		assert.Greater(t, n.LargestPacket(), system.MaxPacket-100)
	})
}

func TestGossipMovesWithTheMachine(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		n := memnet.New()
		a, b := startGossiper(t, n, 1, gossipJoin(gossipAddr(2))), startGossiper(t, n, 2, gossipJoin())
		require.Equal(t, wire.Hints{JoinAddrs: gossipAddrs(2), Alive: gossipAddrs(2)}, withoutEntries(a.after(time.Second)))
		for _, to := range []int{3, 1} {
			a.host.SetAddrs(fmt.Sprint("10.0.0.", to))
			assert.Equal(t, gossipAddr(to), a.after(time.Second).Self)
			assert.Equal(t, gossipAddrs(2), a.after(time.Minute).Alive)
			assert.Equal(t, gossipAddrs(to), b.after(0).Alive)
		}
	})
}
