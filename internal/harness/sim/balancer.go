package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
)

// balancerAddrs are the addresses of a balancer in front of the members.
var balancerAddrs = []string{"10.2.0.1:7946", "10.2.0.2:7946"}

// A balancer is the only way in which guests reach the members. Its zero value means that there is none.
type balancer struct {
	addrs   int  // addrs is how many of balancerAddrs the guests are given.
	down    int  // down is the number, counting from 1, of the address that refuses connections. It is zero if none does.
	sticky  bool // sticky sends a guest to the same member while that one is up, and not to one at random.
	rejects bool // rejects says that a guest's dial of a member's own address is refused, and not just unanswered.
}

func behindBalancer(p *plan, r *rand.Rand) {
	p.numGuests, p.longest = 3, 10*p.lease
	p.balancer = balancer{addrs: pick(r, 1, 1, 2), sticky: r.IntN(3) == 0, rejects: r.IntN(3) == 0}
}

var (
	balancerStory = story{name: "balancer", minNodes: 3, script: runBalancer, adjust: func(p *plan, r *rand.Rand) {
		behindBalancer(p, r)
		p.size = min(p.size, 5)
		p.expect, p.founders, p.latency = p.size, p.size, min(p.latency, p.lease/1000)
	}}
	balancerStormStory = story{name: "balancer in a storm", minNodes: 2, adjust: behindBalancer, script: func(w *world) {
		pick(w.rand, runStormStory, runHandoffs)(w)
	}}
)

// dialTarget returns the node that a guest's dial leads to, or nil and whether the dial is refused.
func (p *process) dialTarget(addr string) (n *node, refused bool) {
	w, b := p.w, p.w.balancer
	number := slices.Index(balancerAddrs, addr) + 1
	switch {
	case b.addrs == 0:
		return w.net.owners[addr], false
	case number == 0:
		return nil, b.rejects
	}
	up := slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return n.proc == nil })
	switch {
	case len(up) == 0 || number == b.down:
		return nil, true
	case b.sticky && p.near.proc != nil:
		return p.near, false
	case b.sticky:
		return up[0], false
	}
	return pick(w.rand, up...), false
}

// route lets the member that a connection has reached relay it. It returns the request that the host then gets.
func (c *guestConn) route(req guests.Request) guests.Request {
	addr, onward, ok := c.host.core.Guests.Relay(req)
	if !ok {
		return req
	}
	w := c.host.w
	switch n := w.net.owners[addr]; {
	case n == nil || n.proc == nil && w.silentWhenDown:
		c.broken = true
	case n.proc == nil:
		c.reset()
	default:
		w.logf(c.host.node, "relays %s to %s", c.guest.name, n.name)
		c.relay, c.host, c.up.lastArrival = c.host, n.proc, w.now+3*w.latency
		c.host.guestConns = append(c.host.guestConns, c)
	}
	return onward
}

// linked reports whether packets pass from end to end. A relay that is paused delays them.
func (c *guestConn) linked() bool {
	if c.relay == nil {
		return c.guest.reaches(c.host.node)
	}
	c.up.lastArrival, c.down.lastArrival = max(c.up.lastArrival, c.relay.resumes), max(c.down.lastArrival, c.relay.resumes)
	return c.guest.reaches(c.relay.node) && c.guest.w.net.links(c.relay.node, c.host.node)
}

// runBalancer resets connections, reloads the balancer and restarts every member in turn. No guest may lose a hold,
// and each must have a host again soon after every step.
func runBalancer(w *world) {
	w.form()
	w.run(2*w.lease + 2*time.Second)
	w.guestsSafe = true
	for _, i := range w.rand.Perm(w.size) {
		w.reload()
		w.run(w.lease/2 + w.upTo(w.lease))
		w.checkHosted()

		n := w.nodes[i]
		n.proc.close(0)
		if w.oneIn(3) && w.size == 3 { // The guest may not hear where its holds have gone, and must try each member.
			w.after(w.upTo(w.lease/50), w.resetGuests)
		}
		if !w.runUntil(3*w.lease, func() bool { return n.proc == nil }) {
			w.fail("progress", "%s does not close", n.name)
		}
		if w.oneIn(2) {
			n.move()
		}
		w.mustHeal()
		w.run(w.lease/2 + w.upTo(w.lease))
		w.checkHosted()
	}
}

func (w *world) resetGuests() {
	for _, n := range w.guests {
		if n.proc != nil {
			resetConns(w, n)
		}
	}
}

// reload breaks every connection. One of the balancer's addresses then refuses new ones: for a moment, or until the
// next reload if there is another.
func (w *world) reload() {
	w.balancer.down = 1 + w.rand.IntN(w.balancer.addrs)
	if w.balancer.addrs == 1 {
		w.after(w.upTo(w.lease/4), func() { w.balancer.down = 0 })
	}
	w.resetGuests()
}

func (w *world) checkHosted() {
	for _, n := range w.guests {
		if !w.runUntil(w.lease, func() bool { return n.proc.guest.CanGrant() }) {
			w.fail("progress", "the guest %s finds no host", n.name)
		}
	}
}
