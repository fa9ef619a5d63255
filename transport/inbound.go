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

// A connClass is a class of inbound connections. Each class has its own capacity, so no class can crowd out another.
type connClass uint8

const (
	awaitingHello        connClass = iota // These connections have not sent a hello.
	handshakingPeers                      // These are from members that have sent a hello and have not authenticated.
	handshakingClients                    // These are the same from clients, which are guests and commands.
	authenticatedPeers                    // These are from members that have authenticated.
	authenticatedClients                  // These are from clients that have authenticated.
	numClasses
)

var capacity = [numClasses]int{maxAwaitingHello, maxHandshakingPeers, guests.MaxGuests, maxPeerConns, maxClients}

var errTooManyClients = fault(wire.Refused, "it has its limit of %d connections from clients; add members, or close some guests", maxClients)

// An inboundConns tracks the inbound connections, and enforces the capacity of each class. It is also the net.Listener
// from which gRPC accepts the authenticated ones.
type inboundConns struct {
	life         context.Context
	addr         net.Addr
	grpc, gossip chan net.Conn
	queue        handshakeQueue

	mu        sync.Mutex
	classes   [numClasses]list.List // Each list holds *conn values, oldest first.
	positions map[*conn]position
}

// A position is a connection's class, and its element in the list of that class.
type position struct {
	class connClass
	*list.Element
}

func newInboundConns(life context.Context, addr net.Addr) *inboundConns {
	return &inboundConns{
		life: life, addr: addr, grpc: make(chan net.Conn), gossip: make(chan net.Conn),
		queue: make(handshakeQueue, maxTurns), positions: map[*conn]position{},
	}
}

// add starts to track a new connection.
func (in *inboundConns) add(raw net.Conn) *conn {
	var c *conn
	in.mu.Lock()
	c = newConn(in.life, raw, func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.remove(c)
	})
	in.positions[c] = position{awaitingHello, in.classes[awaitingHello].PushBack(c)}
	in.mu.Unlock()
	in.evictOldest(awaitingHello)
	return c
}

// remove takes c out of its class, and reports whether it was in one. The caller holds in.mu.
func (in *inboundConns) remove(c *conn) bool {
	at, ok := in.positions[c]
	if ok {
		in.classes[at.class].Remove(at.Element)
		delete(in.positions, c)
	}
	return ok
}

// evictOldest closes the oldest connection of a class that is over its capacity. So connections that send nothing
// cannot keep others out.
func (in *inboundConns) evictOldest(class connClass) {
	var oldest *conn
	in.mu.Lock()
	if in.classes[class].Len() > capacity[class] {
		oldest = in.classes[class].Front().Value.(*conn)
		in.remove(oldest)
	}
	in.mu.Unlock()
	if oldest != nil {
		_ = oldest.Close()
	}
}

// move puts c in another class. It fails if that is a full class of authenticated connections.
func (in *inboundConns) move(c *conn, to connClass) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch full := in.classes[to].Len() >= capacity[to]; {
	case !in.remove(c):
		return net.ErrClosed
	case full && to == authenticatedPeers:
		return fault(wire.Unreachable, "this node has its limit of %d connections from peers; look for stray nodes", maxPeerConns)
	case full && to == authenticatedClients:
		return errTooManyClients
	}
	in.positions[c] = position{to, in.classes[to].PushBack(c)}
	return nil
}

// beginHandshake records that c has sent its hello. A client then waits for its turn, which done ends.
func (in *inboundConns) beginHandshake(c *conn, client bool) (done func(), err error) {
	to := handshakingPeers
	if client {
		to = handshakingClients
	}
	err = in.move(c, to)
	if in.evictOldest(to); err != nil || !client {
		return func() {}, err
	}
	return in.queue.await(c), nil
}

// admit records that c has authenticated.
func (in *inboundConns) admit(c *conn, client bool) error {
	if client {
		return in.move(c, authenticatedClients)
	}
	return in.move(c, authenticatedPeers)
}

// handOff passes c to gossip or to gRPC.
func (in *inboundConns) handOff(c *conn, gossip bool, deadline time.Time) error {
	receiver := in.grpc
	if gossip {
		receiver = in.gossip
	}
	select {
	case receiver <- c:
		return nil
	case <-time.After(time.Until(deadline)):
		return os.ErrDeadlineExceeded
	case <-in.life.Done():
		return net.ErrClosed
	}
}

func (in *inboundConns) Accept() (net.Conn, error) {
	select {
	case c := <-in.grpc:
		return c, nil
	case <-in.life.Done():
		return nil, net.ErrClosed
	}
}

// Close does nothing, because in.life has already ended when gRPC stops.
func (in *inboundConns) Close() error { return nil }

func (in *inboundConns) Addr() net.Addr { return in.addr }
