//go:build linux || darwin

package procs

import (
	"bytes"
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/system"
)

// Cuts lists the addresses that a process cannot send to, and those that it cannot receive from.
type Cuts struct {
	To, From []string
	At       time.Duration // At is when the test made the cuts. A worker keeps the latest, in whatever order they arrive.
}

// A network is the real one, with links that can fail silently. A cut loses datagrams, and stalls
// a connection's bytes and its closing until it heals, as TCP would. Only the end that dialled
// knows who is at the other, so that end applies the cuts of both directions.
type network struct {
	system.System

	mu      sync.Mutex
	cuts    Cuts
	changed chan struct{}
}

func newNetwork(cuts Cuts) *network { return &network{cuts: cuts, changed: make(chan struct{})} }

func (n *network) set(cuts Cuts) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if cuts.At >= n.cuts.At {
		close(n.changed)
		n.cuts, n.changed = cuts, make(chan struct{})
	}
}

func (n *network) get() (Cuts, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cuts, n.changed
}

// await returns nil as soon as cut is false.
func (n *network) await(ctx context.Context, cut func(Cuts) bool) error {
	for {
		cuts, changed := n.get()
		if !cut(cuts) {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (n *network) Dial(ctx context.Context, addr string) (net.Conn, error) {
	cannotSend := func(c Cuts) bool { return slices.Contains(c.To, addr) }
	cannotReceive := func(c Cuts) bool { return slices.Contains(c.From, addr) }
	if err := n.await(ctx, func(c Cuts) bool { return cannotSend(c) || cannotReceive(c) }); err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: err}
	}
	socket, err := n.System.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	go n.relay(socket, far, cannotSend)
	go n.relay(far, socket, cannotReceive)
	return relayed{near, socket}, nil
}

// relay copies one direction of a connection, through a queue that stands for the socket buffers.
func (n *network) relay(to, from net.Conn, cut func(Cuts) bool) {
	queue := make(chan []byte, 256)
	go func() {
		defer close(queue)
		buffer := make([]byte, 4096)
		for {
			size, err := from.Read(buffer)
			if err != nil {
				return
			}
			queue <- bytes.Clone(buffer[:size])
		}
	}()
	for data := range queue {
		_ = n.await(context.Background(), cut)
		_, _ = to.Write(data) // The other direction notices a broken connection.
	}
	_ = n.await(context.Background(), cut)
	to.Close()
}

// relayed is the node's end of a relay, with the addresses of the socket behind it.
type relayed struct {
	net.Conn
	socket net.Conn
}

func (r relayed) LocalAddr() net.Addr  { return r.socket.LocalAddr() }
func (r relayed) RemoteAddr() net.Addr { return r.socket.RemoteAddr() }

func (n *network) ListenPacket(addr string) (net.PacketConn, error) {
	socket, err := n.System.ListenPacket(addr)
	if err != nil {
		return nil, err
	}
	return lossy{socket, n}, nil
}

type lossy struct {
	net.PacketConn
	network *network
}

func (l lossy) WriteTo(data []byte, to net.Addr) (int, error) {
	if cuts, _ := l.network.get(); slices.Contains(cuts.To, to.String()) {
		return len(data), nil
	}
	return l.PacketConn.WriteTo(data, to)
}
