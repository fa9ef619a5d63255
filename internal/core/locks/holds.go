package locks

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/wire"
)

// The holds of a node take each request from its grant until its names are free. A hold that ends before its holder releases
// it keeps its names reserved for as long as the holder may still count on them.
//
// Their invariants are that Meter.Held and closeBlockers match the requests, and that a holder is notified of the end of its
// hold before any of its names is freed.
type holds struct {
	*env
	guard    *guard
	table    *table
	server   *queries.Server
	recorder *recorder

	// inherited lists the holds that other members have handed off to this node in this view. They have no tickets yet.
	inherited []*Request
	// closeBy is when Close ends the remaining holds. It is Never until Close is called.
	closeBy wire.Time
	// closeBlockers counts what Close must wait for: this program's holds, and all reservations.
	closeBlockers int
}

func (h *holds) check(requests []*Request) error {
	var held, blockers int
	for _, r := range requests {
		if r.State() == Held {
			held++
		}
		if r.reserved || r.State() == Held && r.guest() == nil {
			blockers++
		}
	}
	switch {
	case held != h.meter.Held:
		return fmt.Errorf("%d requests hold, but %d are counted", held, h.meter.Held)
	case blockers != h.closeBlockers:
		return fmt.Errorf("%d requests would hold up Close, but %d are counted", blockers, h.closeBlockers)
	}
	return nil
}

// allRequests returns each request that waits for a name or keeps one taken, once.
func (h *holds) allRequests() []*Request { return h.table.appendRequests(h.liveInherited()) }

// begin makes a hold of a request whose tickets are all admitted.
func (h *holds) begin(r *Request, fence int64) {
	if r.guest() == nil {
		h.closeBlockers++
	}
	waited := h.now - r.since
	r.since, r.tenure, r.fence = h.now, h.standing.Tenure, fence
	h.recorder.granted(r, waited)
	h.announce(Granted, r)
	for t := range r.tickets() {
		t.lock.notifyDue = true
		h.table.markDirty(t.lock)
	}
	r.setState(Held)
}

// release handles the caller's release of a request that does not wait.
func (h *holds) release(r *Request) {
	switch was := r.State(); {
	case was == Held:
		h.notifyEnd(r, Released)
		h.free(r)
	case was == Lost:
		h.free(r)
		r.setState(Released)
	case was.Ended():
		r.setState(Released)
		if r.guest() != nil { // The guest has stopped counting on its guest lease.
			h.free(r)
		}
	}
}

// end ends a hold that its holder has not released, and reserves its names until the given time. For a guest's hold, it
// reserves them until Guest.ReservedUntil instead, which is a little after the guest lease ends.
func (h *holds) end(r *Request, why State, reserveUntil wire.Time) {
	if g := r.guest(); g != nil {
		reserveUntil = g.ReservedUntil
	}
	h.notifyEnd(r, why)
	if h.now >= reserveUntil {
		h.free(r)
		return
	}
	h.mark("locks: a name is kept after its hold")
	r.reserved = true
	h.closeBlockers++
	h.setTimer(r, reserveUntil, func() { h.free(r) })
}

// expireAt ends a hold at the given time, or when Close does if that is sooner.
func (h *holds) expireAt(r *Request, at wire.Time) {
	why := Expired
	if at >= h.closeBy {
		at, why = h.closeBy, CloseTimedOut
	}
	r.expires.Store(int64(max(at, 1)))
	h.setTimer(r, at, func() {
		h.mark("locks: a hold expires")
		h.end(r, why, 0)
	})
}

// loseLease ends a hold or a reservation because the lease that runs to until is over. The algorithm releases the names at
// once. The holders need time to stop, so sending pauses, and no other member learns of the release before that time is up.
func (h *holds) loseLease(r *Request, until wire.Time) {
	switch g := r.guest(); {
	case r.reserved:
		h.guard.pauseSending(max(until, r.timer.At()))
		h.free(r)
	case r.State() == Held && g != nil:
		h.mark("locks: a hold is lost")
		h.guard.pauseSending(max(until, g.ReservedUntil))
		h.notifyEnd(r, Lost)
		h.free(r) // The guest itself keeps out its other callers.
	case r.State() == Held:
		h.mark("locks: a hold is lost")
		h.guard.pauseSending(until)
		h.notifyEnd(r, Lost)
		for t := range r.tickets() {
			h.table.markLost(t)
		}
	}
}

// notifyEnd tells a holder that its hold is over.
func (h *holds) notifyEnd(r *Request, why State) {
	if why != Released {
		r.reason = why.Reason(h.whyNoLease(r))
	}
	h.recorder.ended(r, why)
	h.table.blockers.remove(r)
	h.meter.End(r.name, why, r.reason, h.now-r.since)
	h.stopTimer(r)
	if r.guest() == nil {
		h.closeBlockers--
	}
	if why == Released {
		h.announce(Unlocked, r)
	} else {
		h.announce(HoldEnded, r)
	}
	r.setState(why)
}

// announce tells the trace and the subscribers that a hold begins or ends.
func (h *holds) announce(event EventKind, r *Request) {
	if h.cfg.Trace == nil && !h.server.HasSubscribers() {
		return
	}
	for t := range r.tickets() {
		h.trace(Event{Kind: event, Name: t.lock.key, Mode: t.mode, Fence: r.fence})
		h.server.MarkDirty(t.lock.key)
	}
}

// free gives up the names of a hold that has ended, if it still has them.
func (h *holds) free(r *Request) {
	if r.reserved {
		r.reserved = false
		h.closeBlockers--
		h.stopTimer(r)
	}
	h.table.removeAll(r)
}

func (h *holds) closing() bool { return h.closeBy != wire.Never }

func (h *holds) beginClose() {
	h.closeBy = min(h.closeBy, max(h.now+h.lease(), h.standing.Notice))
}

// notifyClosing tells a holder that the node is closing, and limits its hold to closeBy.
func (h *holds) notifyClosing(r *Request) {
	h.expireAt(r, cmp.Or(wire.Time(r.expires.Load()), wire.Never))
	r.closing = true
	r.notify()
}

// inherit takes over a hold that another member has handed off.
func (h *holds) inherit(r *Request) {
	h.mark("locks: a hold is inherited")
	r.tenure = h.standing.Tenure
	r.state.Store(uint32(Held))
	h.inherited = append(h.inherited, r)
	h.meter.Held++
	h.recorder.inherited(r)
}

// liveInherited returns the inherited holds that still keep their names.
func (h *holds) liveInherited() []*Request {
	return slices.DeleteFunc(slices.Clone(h.inherited), func(r *Request) bool { return r.State() != Held && !r.reserved })
}

// insertInherited gives the inherited holds their tickets, at the start of a view.
func (h *holds) insertInherited() {
	for _, r := range h.liveInherited() {
		k := r.kind.(*inheritedHold)
		for _, key := range k.keys {
			k.tickets = append(k.tickets, h.table.insertHolder(r, key, k.mode))
		}
	}
	h.inherited = nil
}
