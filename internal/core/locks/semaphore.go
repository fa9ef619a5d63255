package locks

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/timers"
)

// MaxLimit is the size of the largest semaphore.
const MaxLimit = 1024

// A semaphore is a request for one slot of a semaphore. Each slot is an exclusive lock with a hidden key, and those locks
// alone keep the holders within the limit. The request takes three more hidden locks on its way to a slot.
// The first two are local to its node, and cost no message.
//
//   - It shares its node's gate for all of its wait. The gate keeps nobody out. Its ticket stands for the wait, so
//     inspections and the deadlock detector find the waiter there.
//   - It takes its node's queue for its limit. The queue keeps the node's callers in order, and lets one of them at a time
//     search or wait for a slot. A try skips the queue, since a waiter may keep that for any length of time.
//   - It takes the cluster's turnstile while it searches, and is granted within it. The turnstile makes the fences rise. Nobody waits
//     for a slot while holding it, so nobody keeps out a try, or a caller with a higher limit.
//
// A search tries one slot at a time. It first guesses. After a wrong guess it asks the members which slots they hold. If no
// slot is free, a try is refused. Any other request announces a wait, and searches again when its slotTracker has heard of
// a free slot. So the number of messages does not depend on the limit.
//
// Its invariants are that the gate's ticket is Request.ticket, and that it has a tracker exactly while it searches or waits.
type semaphore struct {
	kindBase
	trackers *slotTrackers
	request  *Request
	limit    int
	try      bool

	queue   []*ticket // queue has the ticket of the queue, if the request has one.
	tracker *slotTracker
	wait    *slotWait // wait is nil until the request has found the semaphore full.
	search  slotSearch
}

// A slotSearch is the state of a request that has the turnstile.
type slotSearch struct {
	turnstile *ticket
	// asked is true once the members have been asked, or if they report their slots anyway because the request waits.
	asked      bool
	unanswered algo.Set
	timer      *timers.Timer // timer is not nil while the search waits for the answers.
	// newestAtAsking is the id of the node's newest ticket when the members were asked.
	newestAtAsking uint64
}

// awaitedTicket returns the gate's ticket.
func (s *semaphore) awaitedTicket() *ticket { return &s.request.ticket }

// limit returns Spec.Limit, which is zero unless the request is for a semaphore.
func (r *Request) limit() int {
	if s, ok := r.kind.(*semaphore); ok {
		return s.limit
	}
	return 0
}

func (s *semaphore) start() {
	s.leaveTracker()
	r := s.request
	s.trackers.table.enqueue(&r.ticket, r, gateKey(r.name), algo.Shared, false)
}

func (s *semaphore) admitted(t *ticket) {
	switch role := t.role(); {
	case role == Gate && s.try:
		s.waitForTurnstile()
	case role == Gate:
		s.add(s.trackers.table, s.request, queueKey(s.request.name, s.limit), false)
	case role == Queue:
		s.queue = []*ticket{t}
		s.waitForTurnstile()
	case role == Turnstile:
		s.tracker = s.trackers.open(s.request.name)
		s.tracker.searcher, s.search = s, slotSearch{turnstile: t, asked: s.wait != nil}
		s.tryNextSlot()
	default:
		s.takeSlot(t)
	}
}

func (s *semaphore) refused(t *ticket) {
	_, _, slot := ParseKey(t.lock.key)
	s.trackers.table.remove(t)
	s.tickets = s.tickets[:len(s.tickets)-1]
	s.tracker.noteRefusal(slot)
	if s.search.asked {
		s.tryNextSlot()
	} else {
		s.askMembers()
	}
}

func (s *semaphore) failed() { s.leaveTracker() }

func (s *semaphore) waitForTurnstile() {
	s.add(s.trackers.table, s.request, turnstileKey(s.request.name), false)
}

// tryNextSlot tries a slot that seems free. Each member begins at a different slot, so a guess is usually right. The
// semaphore counts as full only once the members have been asked, unless this node has all of its slots.
func (s *semaphore) tryNextSlot() {
	ts, tr, allowed := s.trackers, s.tracker, slotsBelow(s.limit)
	free := allowed.without(tr.taken(s.search.unanswered)).without(tr.awaitedBefore(s.wait))
	switch slot, found := free.firstFrom(ts.self * s.limit / len(ts.view.Members)); {
	case found:
		s.add(ts.table, s.request, slotKey(s.request.name, slot), true)
	case !s.search.asked && !allowed.without(tr.local()).empty():
		s.askMembers()
	case s.try:
		s.refuseTries()
	default:
		s.waitForAnySlot()
	}
}

// askMembers asks which slots the other members hold. The search soon goes on without a member that is silent.
func (s *semaphore) askMembers() {
	ts := s.trackers
	ts.mark("locks: a search for a slot asks the members")
	s.search.asked, s.search.unanswered, s.search.newestAtAsking = true, ts.peers(), ts.table.newestTicket
	s.search.timer = ts.timers.Start(ts.now+bystanderTimeout, s.resumeSearch)
	for member := range ts.peers().All() {
		ts.send(member, SlotsRequest{Name: s.request.name, ID: s.search.turnstile.id})
	}
	s.answered(ts.self)
}

// answered continues the search if a member's answer was the last one missing.
func (s *semaphore) answered(member int) {
	if s.search.unanswered = s.search.unanswered.Without(member); s.search.unanswered == 0 && s.search.timer != nil {
		s.tracker.refused = SlotSet{} // The answers are more recent.
		s.resumeSearch()
	}
}

func (s *semaphore) resumeSearch() {
	s.trackers.timers.Stop(s.search.timer)
	s.search.timer = nil
	s.tryNextSlot()
}

// refuseTries refuses a try at a full semaphore. If the members' answers alone show that it is full, they also refuse the
// tries that were queued when the members were asked. So a crowd of tries shares one round trip.
func (s *semaphore) refuseTries() {
	waits := s.trackers.waits
	if s.search.unanswered == 0 && s.tracker.refused.empty() {
		for t := s.search.turnstile.lock.waiters.first; t != nil && t.id <= s.search.newestAtAsking; {
			other := t.request.kind.(*semaphore)
			if t = t.next; other.try && other.limit <= s.limit {
				waits.fail(other.request, Refused)
			}
		}
	}
	waits.fail(s.request, Refused)
}

// waitForAnySlot leaves the turnstile, and announces a wait unless the request has one.
func (s *semaphore) waitForAnySlot() {
	s.trackers.mark("locks: a wait for any slot")
	s.endSearch()
	s.keepOnly(s.trackers.table, s.queue...)
	if s.wait == nil {
		s.wait = s.tracker.addWait(s)
	}
	s.tracker.review()
}

// asleep reports whether a request with a wait has no ticket at the turnstile.
func (s *semaphore) asleep() bool { return len(s.tickets) == len(s.queue) }

// searchAgain makes a request that searches or waits begin a new search, because its view is over.
func (s *semaphore) searchAgain() {
	s.endSearch()
	s.tracker, s.wait = nil, nil
	s.keepOnly(s.trackers.table, s.queue...)
	s.waitForTurnstile()
}

// takeSlot grants a request that holds the turnstile. The scheduler releases the other claims only after the fence is taken.
func (s *semaphore) takeSlot(slot *ticket) {
	ts := s.trackers
	fence := ts.nextFence()
	s.tracker.update(slot.lock) // The members must hear that the slot is held before they hear that the wait is over.
	s.leaveTracker()
	ts.table.remove(&s.request.ticket)
	s.keepOnly(ts.table, slot)
	ts.waits.grant(s.request, fence)
}

func (s *semaphore) endSearch() {
	if s.tracker.searcher == s {
		s.trackers.timers.Stop(s.search.timer)
		s.tracker.searcher, s.search = nil, slotSearch{}
	}
}

// leaveTracker ends the request's search and its wait, if it has them.
func (s *semaphore) leaveTracker() {
	s.queue = nil
	if tr := s.tracker; tr != nil {
		s.endSearch()
		if s.wait != nil {
			tr.endWait(s.wait)
		}
		s.tracker, s.wait = nil, nil
		tr.review()
	}
}

func (t *ticket) role() Role {
	_, role, _ := ParseKey(t.lock.key)
	return role
}

// requestedMode returns the mode that a ticket's caller asked for. At a gate, that is not the ticket's own mode.
func (t *ticket) requestedMode() algo.Mode {
	if t.role() == Gate {
		return algo.Exclusive
	}
	return t.mode
}
