package transport

import (
	"cmp"
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/testkit/bubble"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	secret      = "the secret of the cluster"
	otherSecret = "some other long secret"
	ipA, addrA  = "10.0.0.1", "10.0.0.1:7946"
	ipB, addrB  = "10.0.0.2", "10.0.0.2:7946"
	ipC         = "10.0.0.3"
)

// simulate runs f on a network in memory, in virtual time. It fails if a goroutine is left behind.
func simulate(t *testing.T, f func(*testing.T, *memnet.Network)) {
	t.Helper()
	bubble.Test(t, func(t *testing.T) { f(t, memnet.New()) })
}

// pass lets virtual time go by, and all that it brings happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// A record is a slice that handlers append to.
type record[T any] struct {
	mu    sync.Mutex
	items []T
}

func (l *record[T]) add(item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, item)
}

func (l *record[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}

// A node is a transport with handlers that record.
type node struct {
	*Transport
	logs    *observer.ObservedLogs
	ballots record[uint64] // Of the controls received.
	batches record[wire.Batch]
	faults  record[wire.Fault]
	fresh   record[string] // The address of each fresh Pull.
	dials   record[time.Time]
	outbox  chan wire.Batch
}

// watched records the dials on a network.
type watched struct {
	system.Network
	dials *record[time.Time]
}

func (w watched) Dial(ctx context.Context, addr string) (net.Conn, error) {
	w.dials.add(time.Now())
	return w.Network.Dial(ctx, addr)
}

func start(t testing.TB, on system.Network, cfg Config, changes ...func(*Handlers)) *node {
	t.Helper()
	core, logs := observer.New(zap.DebugLevel)
	n := &node{logs: logs, outbox: make(chan wire.Batch, 1000)}
	cfg.Network, cfg.Logger = watched{on, &n.dials}, zap.New(core)
	var err error
	n.Transport, err = Listen(cfg)
	require.NoError(t, err)
	t.Cleanup(n.Close)
	h := Handlers{
		Control: func(c wire.Control) { n.ballots.add(c.Ballot) },
		Batch:   n.batches.add,
		Fault:   func(_ string, f wire.Fault) { n.faults.add(f) },
		Pull: func(addr string, fresh bool) (wire.Batch, bool) {
			if fresh {
				n.fresh.add(addr)
			}
			select {
			case b := <-n.outbox:
				return b, true
			default:
				return wire.Batch{}, false
			}
		},
		Register: func(r grpc.ServiceRegistrar) { grpc_health_v1.RegisterHealthServer(r, health.NewServer()) },
	}
	for _, change := range changes {
		change(&h)
	}
	n.Serve(h)
	return n
}

// pair starts two nodes with a secret, at addrA and addrB.
func pair(t *testing.T, network *memnet.Network) (a, b *node, hostA, hostB *memnet.Host) {
	hostA, hostB = network.Host(ipA), network.Host(ipB)
	return start(t, hostA, Config{Secret: secret}), start(t, hostB, Config{Secret: secret}), hostA, hostB
}

func (n *node) post(to string, batches ...wire.Batch) {
	for _, b := range batches {
		n.outbox <- b
	}
	n.Wake(to)
}

// inboundCounts returns how many connections have yet to authenticate, and how many have.
func (n *node) inboundCounts() [2]int {
	n.inbound.mu.Lock()
	defer n.inbound.mu.Unlock()
	admitted := n.inbound.classes[authenticatedPeers].Len() + n.inbound.classes[authenticatedClients].Len()
	return [2]int{len(n.inbound.positions) - admitted, admitted}
}

func control(ballot uint64) wire.Control {
	return wire.Control{Kind: wire.Ping, Ballot: ballot, From: &wire.Status{
		Member: wire.Member{Name: "a", Incarnation: 1, Addr: addrA}, Lease: time.Second,
	}}
}

func batch(first uint64, names ...string) wire.Batch {
	b := wire.Batch{View: wire.ViewID{Cluster: 1, Epoch: 1}, To: 1, First: first}
	for _, name := range names {
		b.Messages = append(b.Messages, wire.Message{Message: algo.Message{Kind: algo.Request, Name: name}})
	}
	return b
}

func checkHealth(ctx context.Context, client *grpc.ClientConn) error {
	_, err := grpc_health_v1.NewHealthClient(client).Check(ctx, new(grpc_health_v1.HealthCheckRequest))
	return err
}

// dialRaw connects with no handshake.
func dialRaw(t *testing.T, from system.Network, addr string) net.Conn {
	t.Helper()
	c, err := from.Dial(t.Context(), addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// isClosed reports whether the other end has closed c by now.
func isClosed(c net.Conn) bool {
	synctest.Wait()
	_ = c.SetReadDeadline(time.Now().Add(time.Nanosecond))
	_, err := io.Copy(io.Discard, c)
	return err == nil
}

// impostor listens where a node might, and runs serve on each connection.
func impostor(t *testing.T, on system.Network, addr string, serve func(net.Conn)) {
	t.Helper()
	listener, err := on.Listen(addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			c, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer c.Close()
				serve(c)
			}()
		}
	}()
}

// requireVerdict sends a control from a to b. With no detail it must arrive, and otherwise fail so.
func requireVerdict(t *testing.T, a, b *node, kind wire.FaultKind, detail string) {
	t.Helper()
	a.Send(b.Addr(), control(1))
	synctest.Wait()
	faults := a.faults.all()
	if detail == "" {
		require.Empty(t, faults)
		require.Equal(t, []uint64{1}, b.ballots.all())
		return
	}
	require.Empty(t, b.ballots.all())
	require.Len(t, faults, 1)
	require.Contains(t, faults[0].Detail, detail)
	require.Equal(t, kind, faults[0].Kind)
}

func withSecret(cfg Config) Config {
	cfg.Secret = cmp.Or(cfg.Secret, secret)
	return cfg
}
