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
	host    *process
	session uint64
	tenure  uint64    // tenure is that of the host's lease.
	until   wire.Time // until is the time, by the host's clock, up to which it keeps the session's names.
	fences  []int64   // fences has the fences of the session's valid holds.
}

func (p *process) guarantee(session uint64) guarantee {
	until, fences, _ := p.core.Guests.Guarantee(session)
	return guarantee{host: p, session: session, tenure: p.standing.Tenure, until: until, fences: fences}
}

// receiveRequest gives the host a request. It checks that a host which resumes a session keeps the session's names for
// as long as any earlier host guaranteed.
func (c *guestConn) receiveRequest(req guests.Request) {
	w := c.host.w
	if c.host.core.Guests.Receive(&c.hostEnd, req); req.Hello == nil {
		return
	}
	c.session = req.Hello.Session
	if until, _, ok := c.host.core.Guests.Guarantee(c.session); ok && c.host.when(until) < w.guaranteed[c.session] {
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

// receiveFromHost gives the guest a message from its stream.
func (c *guestConn) receiveFromHost(msg guests.HostMessage, g guarantee) {
	var lease time.Duration
	if resp, ok := msg.(*guests.Response); ok {
		lease = resp.Lease
	}
	c.guest.checkRenewal(g, lease, c.guest.calls, func() { c.guest.guest.Receive(c.guestEnd, msg) })
}

// checkRenewal gives a guest an input that may renew its guest lease. It checks that the guest renews only the holds that the host
// guaranteed, and only until a tenth of a lease before the host would free their names. It also checks that the guest counts on no
// new grant beyond the lease of its host. Known has the calls whose grants cannot be later than the guarantee.
func (p *process) checkRenewal(g guarantee, lease time.Duration, known []*call, input func()) {
	before := map[*call]wire.Time{}
	for _, hold := range p.calls {
		before[hold] = p.guest.Certain(&hold.Request)
	}
	input()
	for _, hold := range p.calls {
		certain := p.guest.Certain(&hold.Request)
		switch {
		case certain <= before[hold]:
		case before[hold] == 0:
			if p.when(certain) > g.host.leasedTill {
				p.w.fail("guest lease", "%s counts on a grant of %s beyond that member's lease", p.name, g.host.name)
			}
		case slices.Contains(known, hold) && !slices.Contains(g.fences, hold.Fence()):
			p.w.fail("guest lease", "%s renews %v, though %s has ended it", p.name, hold, g.host.name)
		case p.when(certain) > g.host.when(g.until-lease/10):
			p.w.fail("guest lease", "%s counts on %v until %v, but %s keeps it only until %v",
				p.name, hold, p.when(certain), g.host.name, g.host.when(g.until))
		default:
			p.w.guaranteed[g.session] = g.host.when(g.until)
			hold.grantor, hold.tenure = g.host, g.tenure
		}
	}
}
