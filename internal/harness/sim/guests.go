package sim

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/guests/guest"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// targetedStories each test one rule. No seed picks them. They run only when Options names them.
var targetedStories = []story{
	blockedStreamsStory,
	{name: "lagging successors", minNodes: 3, script: runLaggingSuccessors, adjust: func(p *plan, _ *rand.Rand) { p.numGuests, p.longest, p.window = 3, 4*p.lease, 8 }},
	{name: "views between batches", minNodes: 3, script: runViewsBetweenBatches, adjust: func(p *plan, _ *rand.Rand) { p.numGuests, p.longest = 8, 4*p.lease }},
	ringBystanderStory, onceFaultStory, onceRolloutStory, onceTickStory, balancerStory, balancerStormStory,
	clientStory,
}

func (w *world) addGuests() {
	w.grants, w.guaranteed = map[grant]origin{}, map[uint64]time.Duration{}
	for i := range w.numGuests {
		n := &node{w: w, name: fmt.Sprint("g", i), near: w.anyNode()}
		if w.drift {
			n.drift = pick[time.Duration](w.rand, -maxDrift, maxDrift)
		}
		w.guests = append(w.guests, n)
		w.after(w.upTo(w.lease), n.startGuest)
	}
}

func (n *node) startGuest() {
	w := n.w
	if n.proc != nil {
		return
	}
	w.logf(n, "starts beside %s", n.near.name)
	p := &process{node: n, booted: w.now, alarm: wire.Never}
	p.guest = guest.New(guest.Config{
		Name: n.name, Lease: w.lease, Network: guestNetwork{p}, Rand: rand.New(rand.NewPCG(w.rand.Uint64(), 0)), Marks: w.Marks,
	})
	n.proc, p.locker = p, p.guest
	p.lookUp()
}

// refreshGuestLookups gives each guest the current addresses, as DNS would.
func (w *world) refreshGuestLookups() {
	for _, n := range w.guests {
		if p := n.proc; p != nil {
			p.later(0, p.lookUp)
		}
	}
}

func (p *process) lookUp() {
	var addrs []string
	for _, n := range p.w.nodes {
		if !n.retired {
			addrs = append(addrs, n.addr)
		}
	}
	if count := p.w.balancer.addrs; count > 0 {
		addrs = balancerAddrs[:count]
	}
	p.stepLocks(func() { p.guest.Discover(addrs, "") })
}

func (p *process) stepGuest(input func()) {
	for _, c := range p.calls {
		c.certain = p.guest.Certain(&c.Request)
	}
	p.guest.Advance(p.clock())
	input()
	p.locksDue = p.guest.Settle()
	p.setAlarm(p.locksDue)
	if err := p.guest.Check(); err != nil {
		p.w.fail("invariant", "%s: %v", p.name, err)
	}
	if p.guest.Done() {
		p.w.logf(p.node, "has closed")
		p.stop()
	}
}

// A grant is known by its name and fence.
type grant struct {
	name  string
	fence int64
}

func (p *process) noteGrant(e locks.Event) {
	name, _, _ := locks.ParseKey(e.Name)
	p.w.grants[grant{name, e.Fence}] = origin{p, p.standing.Tenure, e.View.Cluster, e.View}
}

// originOf returns where a call that has just been granted got its grant.
func (p *process) originOf(c *call) origin {
	if p.guest == nil {
		return origin{p, p.standing.Tenure, p.standing.View.Cluster, p.standing.View}
	}
	return p.w.grants[grant{c.names()[0], c.Fence()}]
}

// endedInGuest notes the end of a guest's hold. If the host has ended it, the holder may go on until the guest lease ends.
func (c *call) endedInGuest() {
	state := c.State()
	if state == locks.Evicted || state == locks.HostClosed {
		c.actsUntil = c.certain
	}
	if c.p.w.guestsSafe && (state == locks.Lost || state == locks.HostClosed) {
		c.p.w.fail("progress", "the guest %s has lost %v for no good reason", c.p.name, c)
	}
}

// faultGuests gives about a third of the guests a fault, and starts those that are down.
func (w *world) faultGuests() {
	for _, n := range w.guests {
		switch {
		case n.proc == nil:
			w.after(w.upTo(w.lease), n.startGuest)
		case w.oneIn(3):
			pick(w.rand, resetConns, resetConns, cutOffGuest, pause, suspend, closeNode, kill)(w, n)
		}
	}
}

func kill(_ *world, n *node) { n.crash() }

func resetConns(w *world, n *node) {
	w.logf(n, "has its connections reset")
	for _, c := range n.proc.guestConns {
		c.reset()
	}
}

func cutOffGuest(w *world, n *node) {
	n.cutOffUntil = w.now + w.upTo(2*w.lease)
	w.logf(n, "reaches nobody until %v", n.cutOffUntil)
}

// killCutOffGuests kills the guests that cannot reach all the given members, and lets dead guests' sessions run out.
func (w *world) killCutOffGuests(members algo.Set) {
	if w.numGuests == 0 {
		return
	}
	w.run(w.lease)
	for _, n := range w.guests {
		for i := range members.All() {
			if !n.reaches(w.nodes[i]) {
				n.crash()
			}
		}
	}
	w.run(2*w.lease + w.lease/10)
}

// runGuestsInTrouble lets guests fail in a healthy cluster, which must cost the members nothing. In half of the
// histories the only faults are resets of connections, which must cost the guests nothing either.
func runGuestsInTrouble(w *world) {
	w.form()
	tenures, views := w.tenures(), w.views.count
	w.guestsSafe = w.oneIn(2)
	for range 12 {
		w.run(w.lease/10 + w.upTo(w.lease))
		if n := pick(w.rand, w.guests...); !w.guestsSafe {
			w.faultGuests()
		} else if n.proc != nil {
			resetConns(w, n)
		}
	}
	if w.checkKept(tenures, &node{id: -1}); w.views.count != views {
		w.fail("progress", "guests have cost the members a view")
	}
}

// runHandoffs closes one member after another, each with a fault close behind.
func runHandoffs(w *world) {
	w.form()
	w.run(w.upTo(3 * w.lease))
	w.storm = storm{active: true, slow: pick(w.rand, 0, 10, 100), resets: pick(w.rand, 0, 30)}
	for range 4 {
		closeNode(w, w.anyNode())
		for range w.rand.IntN(3) {
			w.run(w.upTo(pick(w.rand, 4*w.latency, 20*w.latency)))
			pick(w.rand, closeNode, restart, crash, cutLink, isolate, dropOutgoing, pause, evict)(w, w.anyNode())
		}
		w.faultGuests()
		w.burst()
		w.run(w.upTo(2 * w.lease))
		w.heal()
		w.startAll()
		w.run(w.upTo(2 * w.lease))
	}
	w.storm = storm{}
	w.mustHeal()
}

// runViewsBetweenBatches closes a host that hands its guests off one at a time, and then another member. So the view changes
// while some guests wait for their turn. Other guests have just died, and left sessions that need no handoff.
func runViewsBetweenBatches(w *world) {
	w.form()
	for range 3 {
		w.run(2*w.lease + w.upTo(w.lease))
		for _, n := range w.guests {
			if n.proc != nil && len(n.proc.calls) == 0 {
				n.crash()
			}
		}
		closeNode(w, w.nodes[1]) // A node with an odd id has batches of one session.
		w.run(w.upTo(w.lease / 8))
		closeNode(w, w.anyNode())
		w.run(2 * w.lease)
		w.startAll()
		w.faultGuests()
	}
	w.mustHeal()
}

// runLaggingSuccessors closes a member when another has gone a while without renewing its lease, so that
// handoffs wait for their confirmation. A member that starts meanwhile changes the view.
// Evictions give guests many losses at once.
func runLaggingSuccessors(w *world) {
	w.form()
	for range 3 {
		w.run(w.lease + w.upTo(w.lease))
		evict(w, w.anyNode())
		late := w.anyNode()
		if w.oneIn(2) {
			closeNode(w, late)
		}
		w.run(w.lease + w.upTo(w.lease))
		dropIncoming(w, w.anyNode())
		w.run(w.upTo(w.lease / 2))
		w.heal()
		closeNode(w, w.anyNode())
		w.after(w.upTo(w.lease/8), w.startAll)
		w.run(w.lease)
		w.startAll()
	}
	w.mustHeal()
}
