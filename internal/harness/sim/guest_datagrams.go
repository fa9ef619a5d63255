package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/guests/guest"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/codec"
)

// A guestTrouble holds the faults between guests and members that hit streams and datagrams differently.
type guestTrouble struct {
	stalledUntil time.Duration // stalledUntil is the time before which no message that is sent on a stream arrives.
	lossOneIn    int           // lossOneIn is the rate at which datagrams are lost. Zero loses none.
	replayOneIn  int           // replayOneIn is the rate at which datagrams also arrive late.
}

// A guestRoute leads to the process at which a connection's handshake ended.
type guestRoute struct {
	conn          *guest.Conn
	guest, member *process
}

func (guestRoute) Close() {}

// Send sends a ping. It checks that the host answers no ping twice, since replays could then keep a dead guest's names.
func (r guestRoute) Send(ping guests.Ping) {
	w, answered := r.guest.w, false
	if w.encode {
		ping = must(codec.DecodePing(codec.EncodePing(ping)))
	}
	r.carry(r.member, func() {
		renewal, ok := r.member.core.Guests.Ping(ping)
		if !ok {
			return
		}
		if answered {
			w.fail("guest lease", "%s answers a replayed ping of %s", r.member.name, r.guest.name)
		}
		answered = true
		r.sendRenewal(renewal)
	})
}

// sendRenewal sends a renewal, and checks it as a response is checked. All guests share a member's key, so the renewal may be
// replayed to another guest too.
func (r guestRoute) sendRenewal(renewal guests.Renewal) {
	host, w := r.member, r.member.w
	if host.clock()+renewal.GuestLease > host.core.Standing().Notice {
		w.fail("guest lease", "%s gives %s a guest lease beyond its own lease", host.name, r.guest.name)
	}
	if w.encode {
		renewal = must(codec.DecodeRenewal(codec.EncodeRenewal(renewal)))
	}
	g, lease := host.guarantee(renewal.Session), host.core.Locks.Lease()
	deliver := func(to guestRoute) {
		held := slices.DeleteFunc(slices.Clone(to.guest.calls), func(c *call) bool { return c.State() != locks.Held })
		to.carry(to.guest, func() {
			to.guest.checkRenewal(g, lease, held, func() { to.guest.guest.Renew(to.conn, renewal) })
		})
	}
	deliver(r)
	if len(host.guestConns) > 0 && w.oneIn(w.guestTrouble.replayOneIn) {
		if other, ok := pick(w.rand, host.guestConns...).guestEnd.Route.(guestRoute); ok && other.member == host {
			deliver(other)
		}
	}
}

// carry gives one end of the route a datagram, which may be lost, overtaken, or replayed much later.
func (r guestRoute) carry(to *process, input func()) {
	w := to.w
	arrive := func() { to.stepLocks(input) }
	if !r.guest.reaches(r.member.node) {
		return
	}
	if !w.oneIn(w.storm.loss) && !w.oneIn(w.guestTrouble.lossOneIn) {
		to.later(w.delay(), arrive)
	}
	if w.oneIn(w.storm.duplicates) || w.oneIn(w.guestTrouble.replayOneIn) {
		to.later(w.upTo(pick(w.rand, w.lease/4, w.lease, 4*w.lease)), arrive)
	}
}

func withGuestDatagrams(p *plan, _ *rand.Rand) {
	p.noDatagrams, p.numGuests, p.longest = false, 3, 10*p.lease
}

var guestDatagramsStory = story{name: "guests on datagrams", minNodes: 2, script: runGuestsOnDatagrams, adjust: withGuestDatagrams}

// runGuestsOnDatagrams stalls the guests' streams for leases at a time, while datagrams are lost and replayed (rule G6). In a
// third of the histories that is all, and no guest may lose a hold. In the others, holds end and move during the stalls.
func runGuestsOnDatagrams(w *world) {
	w.form()
	w.run(2*w.lease + 2*time.Second)
	w.guestsSafe = w.oneIn(3)
	w.guestTrouble.lossOneIn, w.guestTrouble.replayOneIn = pick(w.rand, 0, 10), pick(w.rand, 0, 3)
	for range 3 {
		stall := w.upTo(3 * w.lease)
		w.logf(nil, "the guests' streams stall for %v", stall)
		w.guestTrouble.stalledUntil = w.now + stall
		if w.oneIn(3) {
			w.resetGuests()
		}
		if !w.guestsSafe {
			w.after(w.upTo(stall), func() { pick(w.rand, evict, evict, closeNode, isolate, restart)(w, w.anyNode()) })
			w.after(w.upTo(stall), w.faultGuests)
		}
		w.run(stall + w.lease/2)
		w.heal()
		w.startAll()
		w.run(w.lease + w.upTo(w.lease))
	}
	w.guestTrouble = guestTrouble{}
	w.mustHeal()
}
