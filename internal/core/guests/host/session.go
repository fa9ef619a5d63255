package host

import (
	"container/list"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/guests/internal/lists"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

var whyOverQuota = fmt.Sprintf(
	"a guest may hold and wait for %d names, and the guests of one member for %d; unlock some, or make this node a member",
	guests.MaxWeight, guests.MaxHostWeight)

// A session is the calls of one guest. A call stays in it until the guest releases the call or the session ends.
//
// guest.ReservedUntil is at least a tenth of a lease after the end of every guest lease that the guest has been sent. The
// lock machine keeps the names of the session's holds until then, however the holds end, unless they are released.
type session struct {
	*env
	id        uint64
	guest     *locks.Guest
	conn      *Conn         // conn is nil while no connection carries the session.
	lastHeard wire.Time     // lastHeard is when the latest request or ping arrived, or when the session was opened.
	entry     *list.Element // entry is the session's place in sessionTable.byLastHeard.

	calls     map[uint64]*call
	order     list.List // order has the same calls, oldest first.
	dirty     dirtyQueue
	quota     quota
	rate      rateLimiter
	plan      plan
	pings     pingFilter
	handedOff bool            // handedOff is true once the host has stopped speaking for the session. It then renews no guest lease.
	ended     map[uint64]bool // ended has the IDs of the calls whose holds have ended. It is nil until there is one.
}

// all yields the calls, oldest first. The loop may release the current one.
func (s *session) all() iter.Seq[*call] { return lists.Values[*call](&s.order) }

// idle reports whether the session has neither a connection nor a call. A session that has ended is idle.
func (s *session) idle() bool { return s.conn == nil && len(s.calls) == 0 }

// attach makes conn the session's connection, and queues the state of every call for it (G3). Holds has the IDs of the
// calls that the guest believes to hold.
func (s *session) attach(conn *Conn, holds []uint64) {
	s.disconnect(guests.Close{Reason: guests.Replaced})
	s.conn, conn.session = conn, s
	conn.oweResponse()
	for c := range s.all() {
		c.Changed()
	}
	for _, id := range holds {
		if s.calls[id] == nil { // The hold had ended before a handoff, so the handoff left it out.
			s.refuse(id, locks.Snapshot{State: locks.Lost})
		}
	}
}

// disconnect closes the session's connection, if it has one.
func (s *session) disconnect(last guests.Close) {
	if s.conn != nil {
		s.conn.close(last)
	}
}

// renew extends the guest lease, and returns its length (G2). The guest lease is well short of a whole lease, so that
// a successor's lease will outlast it.
func (s *session) renew(standing *wire.Standing) time.Duration {
	lease := s.locks.Lease()
	length := min(standing.Notice-s.now, lease*7/10)
	s.guest.ReservedUntil = max(s.guest.ReservedUntil, s.lastHeard+length+lease/10)
	return length
}

// expiry returns when the session ends unless a request arrives first.
func (s *session) expiry() wire.Time { return max(s.lastHeard+s.locks.Lease(), s.guest.ReservedUntil) }

// start makes a guest's call in the lock machine, where it queues like the host's own (G1).
func (s *session) start(in guests.Call) {
	weight := in.Op.Weight()
	if !s.quota.admits(weight) {
		s.refuse(in.ID, locks.Snapshot{State: locks.Denied, Why: whyOverQuota})
		return
	}
	switch c := s.add(in.ID, weight); op := in.Op.(type) {
	case guests.Acquire:
		spec := s.specOf(op)
		s.locks.Acquire(c.observe(new(locks.Request)), spec)
	case guests.Inspect:
		c.query = &locks.Query{Observer: c, Scope: op.Scope}
		s.locks.Inspect(c.query, op.Name, locks.InspectTimeout)
	case guests.History:
		c.query = &locks.Query{Observer: c}
		s.locks.History(c.query, op.Filter, locks.InspectTimeout)
	case guests.Watch:
		c.query = &locks.Query{Observer: c}
		s.locks.Watch(c.query, op.Name)
	}
}

// specOf completes the fields of a Spec that a guest does not send.
func (s *session) specOf(op guests.Acquire) locks.Spec {
	spec := op.Spec
	spec.Guest = s.guest
	if outer := s.calls[op.Outer]; outer != nil {
		spec.Within = outer.request
	}
	if spec.Window > 0 {
		spec.Uncertainty = max(s.now-spec.Elapsed-op.Earliest, 0)
	}
	return spec
}

// refuse reports a final state for a call without making it. It disconnects a guest that leaves too many of those unread.
func (s *session) refuse(id uint64, state locks.Snapshot) {
	if !s.quota.admitsRefusal() {
		s.disconnect(guests.Close{Reason: guests.TooManyRefusals})
		s.pings.until = 0 // The state may be a loss, which no renewal could then list.
		return
	}
	s.add(id, 0).observe(new(locks.Request)).Mirror("", state)
}

// add records a call, which the caller then gives a request or a query.
func (s *session) add(id uint64, weight int) *call {
	c := &call{session: s, id: id, weight: weight}
	s.calls[id], c.entry = c, s.order.PushBack(c)
	s.quota.add(weight)
	return c
}

// release ends a call, and frees its names at once.
func (s *session) release(c *call) {
	delete(s.calls, c.id)
	delete(s.ended, c.id)
	s.order.Remove(c.entry)
	s.quota.remove(c.weight)
	c.session = nil
	if c.query != nil {
		s.locks.EndQuery(c.query)
	} else {
		s.locks.Release(c.request)
	}
}

// releaseUnless releases every call for which keep is false.
func (s *session) releaseUnless(keep func(*call) bool) {
	for c := range s.all() {
		if !keep(c) {
			s.release(c)
		}
	}
}

// handoff returns what a successor needs to take the session over. Every call must be a valid hold.
func (s *session) handoff() locks.Handoff {
	h := locks.Handoff{Session: s.id, Guest: s.guest}
	for c := range s.all() {
		h.Holds = append(h.Holds, locks.HandoffHold{ID: c.id, Request: c.request})
	}
	return h
}

// settleWindows tells the lock machine what has become of the guest's calls of Once (O5).
func (s *session) settleWindows(req *guests.Request) {
	for _, w := range req.Withdrawals {
		s.locks.WithdrawWindow(w.Name, w.Caller, w.Window)
	}
	delivered := req.Receipts
	if req.Hello != nil { // Receipts may have been lost with the previous connection.
		delivered = slices.Concat(delivered, req.Hello.Holds)
	}
	for _, id := range delivered {
		if c := s.calls[id]; c != nil && c.granted() {
			s.locks.ConfirmWindow(c.request)
		}
	}
}
