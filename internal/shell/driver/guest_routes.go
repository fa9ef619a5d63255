package driver

import (
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/guests/guest"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/transport"
)

// guestRoutes carries a guest's datagrams. A route opens its socket when it first sends, so a guest whose connection is
// prompt has none.
type guestRoutes struct {
	node    *Node
	machine *guest.Machine

	unsent []outgoingPing                // unsent has the pings of the current step. The node's mutex guards it.
	used   atomic.Pointer[[]*guestRoute] // used has the routes that have sent, and are not closed. It is replaced within steps.
}

type outgoingPing struct {
	route *guestRoute
	ping  guests.Ping
}

// takeUnsent returns the pings of the current step. The caller sends them after the step, since that takes system calls.
func (rs *guestRoutes) takeUnsent() (pings []outgoingPing) {
	pings, rs.unsent = rs.unsent, nil
	return pings
}

func (rs *guestRoutes) inUse() []*guestRoute {
	if used := rs.used.Load(); used != nil {
		return *used
	}
	return nil
}

// poll handles the renewals that have arrived and that nothing has read yet, and reports whether there were any.
func (rs *guestRoutes) poll() (found bool) {
	for _, r := range rs.inUse() {
		if socket := r.socket.Load(); socket != nil && r.unanswered.Load() && socket.Poll() {
			found = true
		}
	}
	return found
}

// A guestRoute implements guest.Route for one connection.
type guestRoute struct {
	routes *guestRoutes
	conn   *guest.Conn
	route  transport.Route

	mu     sync.Mutex // mu is held while the socket is opened, and guards closed.
	closed bool
	socket atomic.Pointer[transport.GuestSocket]

	unanswered atomic.Bool // unanswered is true if nothing has arrived since the latest ping, so that a poll may find something.
}

func (r *guestRoute) Send(ping guests.Ping) {
	rs := r.routes
	if used := rs.inUse(); !slices.Contains(used, r) {
		rs.used.Store(new(append(slices.Clone(used), r)))
	}
	rs.unsent = append(rs.unsent, outgoingPing{r, ping})
}

func (r *guestRoute) Close() {
	rs := r.routes
	used := rs.inUse()
	if !slices.Contains(used, r) {
		return
	}
	rs.used.Store(new(slices.DeleteFunc(slices.Clone(used), func(other *guestRoute) bool { return other == r })))
	rs.node.running.Go(func() {
		r.mu.Lock()
		r.closed = true
		r.mu.Unlock()
		if socket := r.socket.Load(); socket != nil {
			socket.Close()
		}
	})
}

// transmit sends a ping. It is called between steps.
func (r *guestRoute) transmit(ping guests.Ping) {
	if r.socket.Load() == nil {
		r.open()
	}
	if socket := r.socket.Load(); socket != nil {
		r.unanswered.Store(true)
		socket.Send(codec.EncodePing(ping))
	}
}

func (r *guestRoute) open() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.socket.Load() != nil {
		return
	}
	socket, err := r.route.Open(r.receive)
	if err != nil {
		r.routes.node.Noise.Write(zap.WarnLevel, "cannot open a UDP port, so only the connection renews this guest's holds", zap.Error(err))
	}
	r.socket.Store(socket)
}

func (r *guestRoute) receive(data []byte) {
	r.unanswered.Store(false)
	node := r.routes.node
	renewal, err := codec.DecodeRenewal(data)
	if err != nil {
		node.Noise.Write(zap.WarnLevel, "ignored a malformed message from a host", zap.Error(err))
		return
	}
	node.Enter()
	r.routes.machine.Renew(r.conn, renewal)
	node.Exit()
}
