package transport

import (
	"context"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A door bounds the inbound connections. To gRPC it is the listener, of those that have authenticated.
type door struct {
	life         context.Context
	addr         net.Addr
	grpc, gossip chan net.Conn

	mu       sync.Mutex
	greeting []*conn        // Oldest first.
	admitted map[*conn]bool // True for a member's.
}

func newDoor(life context.Context, addr net.Addr) *door {
	return &door{life: life, addr: addr, grpc: make(chan net.Conn), gossip: make(chan net.Conn), admitted: map[*conn]bool{}}
}

// enter counts a new connection. The oldest stranger makes room for it, so that silent connections
// cannot keep a member out.
func (d *door) enter(raw net.Conn) *conn {
	var c, oldest *conn
	d.mu.Lock()
	c = own(d.life, raw, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.greeted(c)
		delete(d.admitted, c)
	})
	if d.greeting = append(d.greeting, c); len(d.greeting) > maxGreeting {
		oldest = d.greeting[0]
	}
	d.mu.Unlock()
	if oldest != nil {
		_ = oldest.Close()
	}
	return c
}

// greeted takes c off the list of strangers, and reports whether it was there.
func (d *door) greeted(c *conn) bool {
	i := slices.Index(d.greeting, c)
	if i >= 0 {
		d.greeting = slices.Delete(d.greeting, i, i+1)
	}
	return i >= 0
}

// admit counts c as authenticated. Members and clients have a limit each, so that no crowd keeps a heartbeat out.
func (d *door) admit(c *conn, member bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.greeted(c) {
		return net.ErrClosed
	}
	alike := 0
	for _, other := range d.admitted {
		if other == member {
			alike++
		}
	}
	if alike >= maxInbound {
		return fault(wire.Unreachable, "this node has its limit of %d connections; close some clients", maxInbound)
	}
	d.admitted[c] = member
	return nil
}

// pass hands c to whoever it is for.
func (d *door) pass(c *conn, gossip bool, deadline time.Time) error {
	taker := d.grpc
	if gossip {
		taker = d.gossip
	}
	select {
	case taker <- c:
		return nil
	case <-time.After(time.Until(deadline)):
		return os.ErrDeadlineExceeded
	case <-d.life.Done():
		return net.ErrClosed
	}
}

func (d *door) Accept() (net.Conn, error) {
	select {
	case c := <-d.grpc:
		return c, nil
	case <-d.life.Done():
		return nil, net.ErrClosed
	}
}

// Close has nothing to do: life has ended by the time that gRPC stops.
func (d *door) Close() error { return nil }

func (d *door) Addr() net.Addr { return d.addr }
