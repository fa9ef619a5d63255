package transport

import (
	"container/list"
	"context"
	"net"
	"os"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/wire"
)

// A room holds the inbound connections of one kind, so that no kind can crowd out another.
type room uint8

const (
	strangers       room = iota // They have yet to say hello.
	greetingPeers               // They have, and have yet to authenticate.
	greetingClients             // A client has no address of its own: it is a guest, or the command.
	peers
	clients
	rooms
)

var capacity = [rooms]int{maxStrangers, maxGreeting, guests.MaxGuests, maxInbound, maxClients}

var errCrowded = fault(wire.Refused, "it has its limit of %d connections from clients; add members, or close some guests", maxClients)

// A door bounds the inbound connections. To gRPC it is the listener, of those that have authenticated.
type door struct {
	life         context.Context
	addr         net.Addr
	grpc, gossip chan net.Conn
	turns        chan struct{} // One for each client whose handshake has just begun.

	mu     sync.Mutex
	rooms  [rooms]list.List // Of *conn, oldest first.
	places map[*conn]spot
}

type spot struct {
	room room
	*list.Element
}

func newDoor(life context.Context, addr net.Addr) *door {
	return &door{
		life: life, addr: addr, grpc: make(chan net.Conn), gossip: make(chan net.Conn),
		turns: make(chan struct{}, maxTurns), places: map[*conn]spot{},
	}
}

// enter counts a new connection.
func (d *door) enter(raw net.Conn) *conn {
	var c *conn
	d.mu.Lock()
	c = own(d.life, raw, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.remove(c)
	})
	d.places[c] = spot{strangers, d.rooms[strangers].PushBack(c)}
	d.mu.Unlock()
	d.thin(strangers)
	return c
}

// remove takes c out of its room, and reports whether it was in one.
func (d *door) remove(c *conn) bool {
	at, ok := d.places[c]
	if ok {
		d.rooms[at.room].Remove(at.Element)
		delete(d.places, c)
	}
	return ok
}

// thin closes the oldest in a room that is too full, so that silent connections keep nobody out.
func (d *door) thin(r room) {
	var oldest *conn
	d.mu.Lock()
	if d.rooms[r].Len() > capacity[r] {
		oldest = d.rooms[r].Front().Value.(*conn)
		d.remove(oldest)
	}
	d.mu.Unlock()
	if oldest != nil {
		_ = oldest.Close()
	}
}

// move puts c in another room. One for the authenticated takes nobody once it is full.
func (d *door) move(c *conn, to room) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch full := d.rooms[to].Len() >= capacity[to]; {
	case !d.remove(c):
		return net.ErrClosed
	case full && to == peers:
		return fault(wire.Unreachable, "this node has its limit of %d connections from peers; look for stray nodes", maxInbound)
	case full && to == clients:
		return errCrowded
	}
	d.places[c] = spot{to, d.rooms[to].PushBack(c)}
	return nil
}

// greet counts c as one that has said hello. A client then waits for a turn, since a crowd of handshakes would keep
// heartbeats from the processor. The turn lasts until done is called, but one that stalls cannot keep it.
func (d *door) greet(c *conn, client bool) (done func(), err error) {
	to := greetingPeers
	if client {
		to = greetingClients
	}
	err = d.move(c, to)
	if d.thin(to); err != nil || !client {
		return func() {}, err
	}
	d.turns <- struct{}{}
	end := sync.OnceFunc(func() { <-d.turns })
	timer := time.AfterFunc(turnLasts, end)
	return func() {
		timer.Stop()
		end()
	}, nil
}

// admit counts c as authenticated.
func (d *door) admit(c *conn, client bool) error {
	if client {
		return d.move(c, clients)
	}
	return d.move(c, peers)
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
