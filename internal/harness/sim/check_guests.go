package sim

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/wire"
)

// A guest lease that is too long gives two holders only if several faults follow at just the right times. So the two
// ends of a connection are checked against each other, in true time, whenever a guest lease is renewed or taken over.

// A guarantee is what a host stood for when it sent a message.
type guarantee struct {
	tenure uint64    // tenure is that of the host's lease.
	until  wire.Time // until is the time, by the host's clock, up to which it keeps the session's names.
	fences []int64   // fences has the fences of the session's valid holds.
}

func (c *guestConn) guarantee() guarantee {
	until, fences, _ := c.hostEnd.Guarantee()
	return guarantee{c.host.standing.Tenure, until, fences}
}

// receiveRequest gives the host a request. It checks that a host which resumes a session keeps the session's names for
// as long as any earlier host guaranteed.
func (c *guestConn) receiveRequest(req guests.Request) {
	w := c.host.w
	if c.host.core.Guests.Receive(&c.hostEnd, req); req.Hello == nil {
		return
	}
	c.session = req.Hello.Session
	if until, _, ok := c.hostEnd.Guarantee(); ok && c.host.when(until) < w.guaranteed[c.session] {
		w.fail("guest lease", "%s keeps the names of %s until %v, though they were guaranteed until %v",
			c.host.name, c.guest.name, c.host.when(until), w.guaranteed[c.session])
	}
}

// checkSent checks that a guest lease lies within the host's own lease. It also checks that a host leaves a running guest
// lease only to a successor whose lease outlasts it.
func (c *guestConn) checkSent(msg guests.HostMessage) {
	p, w := c.host, c.host.w
	switch msg := msg.(type) {
	case *guests.Response:
		if msg.GuestLease > 0 && msg.Clock+msg.GuestLease > p.core.Standing().Notice {
			w.fail("guest lease", "%s gives %s a guest lease beyond its own lease", p.name, c.guest.name)
		}
	case *guests.Close:
		successor := w.net.owners[msg.Successor]
		leaves := msg.Reason == guests.HandedOff && p.core.Guests.Done() && successor != nil
		if leaves && w.guaranteed[c.session] > max(w.now+time.Microsecond, successor.leasedTill) {
			w.fail("guest lease", "%s leaves %s to %s, whose lease ends before the guest lease", p.name, c.guest.name, successor.name)
		}
	}
}

// receiveFromHost gives the guest a message. It checks that the guest renews only the holds that the host guaranteed,
// and only until a tenth of a lease before the host would free their names.
func (c *guestConn) receiveFromHost(msg guests.HostMessage, g guarantee) {
	p := c.guest
	before := map[*call]wire.Time{}
	for _, hold := range p.calls {
		before[hold] = p.guest.Certain(&hold.Request)
	}
	p.guest.Receive(c.guestEnd, msg)
	limit := g.until
	if resp, ok := msg.(*guests.Response); ok {
		limit -= resp.Lease / 10
	}
	for _, hold := range p.calls {
		certain := p.guest.Certain(&hold.Request)
		switch {
		case before[hold] == 0 || certain <= before[hold]:
		case !slices.Contains(g.fences, hold.Fence()):
			p.w.fail("guest lease", "%s renews %v, though %s has ended it", p.name, hold, c.host.name)
		case p.when(certain) > c.host.when(limit):
			p.w.fail("guest lease", "%s counts on %v until %v, but %s keeps it only until %v",
				p.name, hold, p.when(certain), c.host.name, c.host.when(g.until))
		default:
			p.w.guaranteed[c.session] = c.host.when(g.until)
			hold.grantor, hold.tenure = c.host, g.tenure
		}
	}
}
