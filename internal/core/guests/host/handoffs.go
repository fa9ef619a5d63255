package host

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// defaultBatch is how many sessions are handed off at once.
	defaultBatch = 128
	// maxBatchGap is the longest time between two batches.
	maxBatchGap = 125 * time.Millisecond
)

// The handoffs of a closing host send its sessions to their successors, and await the confirmations (G4).
//
// A guest must resume at its successor within what is left of its guest lease. Thousands that tried at once would all be
// late. So the sessions go in batches, and the host renews each one until it has gone.
type handoffs struct {
	*env
	sessions *sessionTable
	batch    int

	view   *wire.View      // view is the view in which the successors have offered.
	queues []*handoffQueue // queues has, for each successor, the handoffs that were sent and then those that were not.
	nextAt wire.Time       // nextAt is when the next batch is due.
	more   bool            // more is true while some sessions may be waiting for their batch.

	awaited []awaitedHandoff // awaited has the handoffs that are not late yet, oldest first. Some may have been confirmed.
}

// An awaitedHandoff is a session that has been handed off, and whose guest may not have been sent to the successor yet.
type awaitedHandoff struct {
	session *session
	lateAt  wire.Time // lateAt is when the guest is sent on without a confirmation.
}

// A handoffQueue has sessions that were handed off to one successor, in the order in which it confirms them.
type handoffQueue struct {
	successor     int        // successor is an index into shutdown.view.Members.
	sessions      []*session // sessions has those that have not been confirmed.
	confirmed     int        // confirmed counts those that have.
	unsent        bool       // unsent is true for a queue of handoffs that could not be sent. None of them is ever confirmed.
	reservedUntil wire.Time  // reservedUntil is when the last of the guest leases has ended.
}

func (q *handoffQueue) add(s *session) {
	q.sessions, q.reservedUntil = append(q.sessions, s), max(q.reservedUntil, s.guest.ReservedUntil)
}

// begin ends the guests' waits, and then freezes the lock machine. It does not wait for the first handoff to do so, because a
// batch may have only idle sessions, and each later batch relies on a new view having ended every hold.
func (h *handoffs) begin(view *wire.View, successors algo.Set) {
	h.view, h.nextAt, h.more = view, h.now, true
	for s := range h.sessions.all() {
		s.releaseUnless((*call).granted)
	}
	h.locks.Freeze()
	for member := range successors.All() {
		h.queues = append(h.queues, &handoffQueue{successor: member}, &handoffQueue{successor: member, unsent: true})
	}
}

// step does what is due, and returns when it is next due.
func (h *handoffs) step() wire.Time {
	// A handoff leaves out a hold that has ended, so it waits until no guest may still count on one.
	if h.more && h.now >= h.nextAt && h.locks.Drained() {
		h.sendBatch()
	}
	deadline := min(h.awaitConfirmations(), h.redirectLate())
	if h.more && h.now < h.nextAt {
		deadline = min(deadline, h.nextAt)
	}
	return deadline
}

// sendBatch sends some sessions to the successors of their plans. It ends a session that has no valid hold, unless its guest
// has prepared, and can therefore go on without a handshake.
func (h *handoffs) sendBatch() {
	wait := h.locks.Lease() / 16
	h.nextAt, h.more = h.now+min(wait, maxBatchGap), false
	left := h.batch
	for s := range h.sessions.all() {
		if s.handedOff {
			continue
		}
		if left--; left < 0 {
			h.marks.Hit("host: a session waits for a later batch of handoffs")
			h.more = true
			return
		}
		s.releaseUnless((*call).held)
		// A view that has ended has taken every hold with it, and the successors' offers.
		if len(s.calls) == 0 && !s.plan.prepared || h.locks.View() != h.view {
			h.sessions.end(s, guests.Close{Reason: guests.HostClosing})
		} else {
			h.handOff(s)
			h.awaited = append(h.awaited, awaitedHandoff{s, h.now + wait})
		}
	}
}

func (h *handoffs) handOff(s *session) {
	s.handedOff = true
	i := slices.IndexFunc(h.queues, func(q *handoffQueue) bool { return h.view.Members[q.successor].Addr == s.plan.successor })
	if !h.locks.HandOff(h.queues[i].successor, s.handoff()) {
		i++
	}
	h.queues[i].add(s)
}

// awaitConfirmations ends each session whose handoff is confirmed. It ends the others once their guest leases have ended.
func (h *handoffs) awaitConfirmations() (deadline wire.Time) {
	deadline = wire.Never
	for _, q := range h.queues {
		for len(q.sessions) > 0 && (h.nextIsConfirmed(q) || h.now >= q.reservedUntil) {
			h.sessions.end(q.sessions[0], redirect(q.sessions[0]))
			q.sessions, q.confirmed = q.sessions[1:], q.confirmed+1
		}
		if len(q.sessions) > 0 {
			deadline = min(deadline, q.reservedUntil)
		}
	}
	return deadline
}

// redirectLate sends each guest whose confirmation is late to its successor, which may have the session all the same.
func (h *handoffs) redirectLate() (deadline wire.Time) {
	for ; len(h.awaited) > 0; h.awaited = h.awaited[1:] {
		switch next := h.awaited[0]; {
		case h.sessions.byID[next.session.id] == nil: // The session has ended.
		case h.now < next.lateAt:
			return next.lateAt
		default:
			h.marks.Hit("host: a handoff is not confirmed in time")
			next.session.disconnect(redirect(next.session))
		}
	}
	return wire.Never
}

// redirect returns the message that sends a session's guest to its successor.
func redirect(s *session) guests.Close {
	return guests.Close{Reason: guests.HandedOff, Successor: s.plan.successor}
}

func (h *handoffs) nextIsConfirmed(q *handoffQueue) bool {
	return !q.unsent && q.confirmed < h.locks.ConfirmedHandoffs(q.successor)
}
