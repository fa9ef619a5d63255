//go:build linux || darwin

package main

import (
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/procs"
)

// A balancer forwards each new connection to the next of its backends that accepts it.
type balancer struct {
	addr string

	mu       sync.Mutex
	backends []string
	conns    []net.Conn
}

func newBalancer(t *testing.T, agents ...*testAgent) *balancer {
	listener, err := net.Listen("tcp", procs.AnyPort)
	require.NoError(t, err)
	b := &balancer{addr: listener.Addr().String()}
	b.reload(agents...)
	t.Cleanup(func() {
		_ = listener.Close()
		b.reload()
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			b.forward(client)
		}
	}()
	return b
}

func (b *balancer) forward(client net.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for range b.backends {
		addr := b.backends[0]
		b.backends = append(b.backends[1:], addr)
		if backend, err := net.Dial("tcp", addr); err == nil {
			b.conns = append(b.conns, client)
			go pipe(client, backend)
			go pipe(backend, client)
			return
		}
	}
	_ = client.Close()
}

func pipe(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}

// reload replaces the backends, and breaks every connection.
func (b *balancer) reload(agents ...*testAgent) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, conn := range b.conns {
		_ = conn.Close()
	}
	b.backends, b.conns = nil, nil
	for _, a := range agents {
		b.backends = append(b.backends, a.addr)
	}
}

func TestAJobBehindABalancerOutlivesReloadsAndARollingRestart(t *testing.T) {
	t.Parallel()
	a, b, c := startCluster(t, "ricart-agrawala")
	agents := []*testAgent{a, b, c}
	front := newBalancer(t, a)
	holder := a.ask("run", "job", "--", "sh", "-c", "echo started; exec sleep 60").With(through(front.addr)...).Begin()
	holder.Line()

	// The job's host is a, to which the balancer no longer leads. The job lasts only if b or c relays its connection.
	front.reload(b, c)
	time.Sleep(2 * time.Second) // This is the default lease, which outlasts a guest lease.
	require.Equal(t, "a", b.claims("who", "job")[0].Host)

	for i, old := range agents {
		other := agents[(i+1)%len(agents)]
		old.Signal(syscall.SIGTERM)
		old.Exits(0)
		agents[i] = startAgent(t, slices.Concat(old.flags, []string{"--join=" + other.addr})...)
		awaitReady(agents[i])
		front.reload(agents...)
		other.ask("run", "--try", "job", "--", "true").Exits(exitBusy)
	}
	holder.Signal(syscall.SIGTERM)
	holder.Exits(exitSignal + int(syscall.SIGTERM))
}
