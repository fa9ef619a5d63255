package sim

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/guests/guest"
	"github.com/peerlock/peerlock/internal/core/guests/host"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/wire"
)

// A guestConn is a guest's connection to a member. It keeps messages in order until it breaks, and then loses them.
type guestConn struct {
	guestEnd *guest.Conn
	hostEnd  host.Conn
	guest    *process
	host     *process // host is nil until the dial has succeeded.
	relay    *process // relay is the member that copies messages between guest and host, or nil.

	up, down pipe   // up leads to the host, and down to the guest.
	session  uint64 // session is the ID in the connection's Hello.
	routed   bool   // routed is true once the first request has been sent, which decides where the connection leads.
	broken   bool
}

// A pipe is one direction of a guestConn.
type pipe struct {
	inFlight    []func()      // inFlight has the receiver's input for each message that is under way.
	lastArrival time.Duration // lastArrival is when the latest message arrives.
}

// send gives the receiver an input after a delay. Inputs keep their order, even if the receiver is paused meanwhile.
func (q *pipe) send(to *process, input func()) {
	q.inFlight, q.lastArrival = append(q.inFlight, input), max(q.lastArrival, to.w.now+to.w.delay(), to.w.guestTrouble.stalledUntil)
	to.later(q.lastArrival-to.w.now, func() {
		next := q.inFlight[0]
		q.inFlight = q.inFlight[1:]
		to.stepLocks(next)
	})
}

// reaches reports whether a guest and a member can exchange packets.
func (n *node) reaches(member *node) bool {
	return n.w.now >= n.cutOffUntil && n.w.net.links(n.near, member)
}

// A guestNetwork is the guest.Network of one process.
type guestNetwork struct{ p *process }

func (g guestNetwork) Dial(end *guest.Conn) {
	p, w, c := g.p, g.p.w, &guestConn{guestEnd: end, guest: g.p}
	p.guestConns = append(p.guestConns, c)
	p.later(2*w.latency, func() {
		switch n, refused := p.dialTarget(end.Addr); {
		case refused:
			c.notifyGuest()
		case c.broken || n == nil || !p.reaches(n): // The dial goes unanswered.
		case n.proc != nil:
			c.host = n.proc
			c.host.guestConns = append(c.host.guestConns, c)
			c.hostEnd.Wake = func() { c.host.later(0, c.sendFromHost) }
			if !w.noDatagrams {
				end.Route = guestRoute{conn: end, guest: p, member: n.proc}
			}
			c.sendRequests()
		case !w.silentWhenDown:
			c.notifyGuest()
		}
	})
}

func (g guestNetwork) Wake(end *guest.Conn) { g.p.later(0, g.find(end).sendRequests) }

func (g guestNetwork) Disconnect(end *guest.Conn) {
	c := g.find(end)
	g.p.guestConns = slices.DeleteFunc(g.p.guestConns, func(other *guestConn) bool { return other == c })
	if c.passes() {
		c.notifyHost()
	}
	c.broken = true
}

func (g guestNetwork) find(end *guest.Conn) *guestConn {
	return g.p.guestConns[slices.IndexFunc(g.p.guestConns, func(c *guestConn) bool { return c.guestEnd == end })]
}

// passes reports whether a message gets through. If not, the connection is broken, and its ends may not learn of that.
func (c *guestConn) passes() bool {
	w := c.guest.w
	switch {
	case c.broken || c.host == nil:
	case !c.linked():
		c.broken = true
	case w.oneIn(w.storm.resets):
		c.reset()
	}
	return !c.broken && c.host != nil
}

// reset breaks the connection. The guest learns of it, and the host does half of the time.
func (c *guestConn) reset() {
	c.broken = true
	c.notifyGuest()
	if c.host != nil && c.guest.w.oneIn(2) {
		c.notifyHost()
	}
}

// notifyGuest tells the guest that the connection has broken.
func (c *guestConn) notifyGuest() {
	c.down.send(c.guest, func() { c.guest.guest.Disconnected(c.guestEnd, wire.Fault{Detail: "the connection broke"}) })
}

// notifyHost tells the host that the connection has broken.
func (c *guestConn) notifyHost() {
	c.up.send(c.host, func() { c.host.core.Guests.Disconnected(&c.hostEnd) })
}

// sendRequests sends all that the guest has for the connection.
func (c *guestConn) sendRequests() {
	if c.host == nil {
		return
	}
	c.guest.stepLocks(func() {
		for req, ok := c.guest.guest.Pull(c.guestEnd); ok; req, ok = c.guest.guest.Pull(c.guestEnd) {
			if c.guest.w.encode {
				req = must(codec.ToGuestRequest(codec.FromGuestRequest(req)))
			}
			if !c.routed {
				req, c.routed = c.route(req), true
			}
			if c.passes() {
				c.up.send(c.host, func() { c.receiveRequest(req) })
			}
		}
	})
}

// sendFromHost sends the host's next message, if it has one.
func (c *guestConn) sendFromHost() {
	c.host.stepLocks(func() {
		msg := c.host.core.Guests.Pull(&c.hostEnd)
		if msg == nil {
			return
		}
		if c.host.w.encode {
			msg = must(codec.ToHostMessage(codec.FromHostMessage(msg)))
		}
		if c.checkSent(msg); c.passes() {
			g := c.host.guarantee(c.session)
			c.down.send(c.guest, func() { c.receiveFromHost(msg, g) })
		}
	})
}

// closeGuestConns does what the kernel does for a process that ends.
func (p *process) closeGuestConns() {
	for _, c := range p.guestConns {
		switch {
		case !c.passes() || p.w.silentWhenDown && !p.closing:
		case c.guest == p:
			c.notifyHost()
		default:
			c.notifyGuest()
		}
		c.broken = true
	}
}
