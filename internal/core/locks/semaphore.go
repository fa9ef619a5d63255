package locks

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
)

// MaxLimit is the size of the largest semaphore. A wait at a full semaphore claims each of its slots.
const MaxLimit = 1024

// A semaphore is a request for one slot of a semaphore. Each slot is an exclusive lock with a hidden key. The request takes
// three more hidden locks on its way to a slot.
//
//   - It shares the gate for all of its wait. The gate keeps nobody out. Its ticket stands for the wait, so inspections and
//     the deadlock detector find the waiter there, and other members know to ask this node.
//   - It takes the queue of its limit. The queue keeps the order, and lets one request of each limit ask for slots.
//   - It takes the turnstile while it tries the slots, and when it is granted. The turnstile makes the fences rise. Nobody
//     waits for a slot while holding it, so nobody keeps out a caller with a higher limit.
//
// Its invariants are that the gate's ticket is Request.ticket, and that the queue's ticket is the first of the others.
type semaphore struct {
	kindBase
	waits    *waits
	request  *Request
	limit    int
	try      bool
	guessing bool // guessing is true while the request has tried only one slot.
}

func newSemaphore(w *waits, r *Request, limit int, try bool) *semaphore {
	w.table.maxSlots = max(w.table.maxSlots, limit)
	return &semaphore{waits: w, request: r, limit: limit, try: try}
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
	r := s.request
	s.waits.table.enqueue(&r.ticket, r, gateKey(r.name), algo.Shared, false)
}

func (s *semaphore) admitted(t *ticket) {
	switch name, role := s.request.name, t.role(); {
	case role == Gate && s.try:
		s.waitFor(turnstileKey(name))
	case role == Gate:
		s.waitFor(queueKey(name, s.limit))
	case role == Queue:
		s.waitFor(turnstileKey(name))
	case role == Turnstile && (s.try || s.tickets[1] == t): // The request has no slot yet.
		s.guessSlot()
	case role == Turnstile: // The request has waited for its slot.
		s.takeSlot(s.tickets[1])
	case t.try: // The request has found a free slot, and still has the turnstile.
		s.takeSlot(t)
	default:
		s.keepOnly(s.waits.table, s.tickets[0], t)
		s.waitFor(turnstileKey(name))
	}
}

// refused tries all other slots after a wrong guess, and waits only when every try has failed. To wait earlier would tell
// the holders that they are wanted, although a slot may be free.
func (s *semaphore) refused(t *ticket) {
	if s.guessing {
		s.guessing = false
		for slot := range s.limit {
			s.trySlot(slot)
		}
	}
	s.waits.table.remove(t)
	s.tickets = slices.DeleteFunc(s.tickets, func(other *ticket) bool { return other == t })
	if s.last().role() == Turnstile {
		s.waitForAnySlot()
	}
}

// guessSlot tries one slot, which is cheaper than trying all. Each member begins at a different slot.
func (s *semaphore) guessSlot() {
	first := s.waits.self * s.limit / len(s.waits.view.Members)
	for i := range s.limit {
		if s.trySlot((first + i) % s.limit) {
			s.guessing = true
			return
		}
	}
	s.waitForAnySlot()
}

// trySlot queues a try for a slot and returns true, unless a local request holds or waits for that slot.
func (s *semaphore) trySlot(slot int) bool {
	key := slotKey(s.request.name, slot)
	if s.waits.table.busy(key) {
		return false
	}
	s.add(s.waits.table, s.request, key, true)
	return true
}

// waitForAnySlot leaves the turnstile and waits for every slot at once, so that no slot is free while a request waits.
func (s *semaphore) waitForAnySlot() {
	if s.try {
		s.waits.fail(s.request, Refused)
		return
	}
	s.waits.mark("locks: a wait for any slot")
	s.keepOnly(s.waits.table, s.tickets[0])
	for slot := range s.limit {
		s.waitFor(slotKey(s.request.name, slot))
	}
}

func (s *semaphore) waitFor(key string) { s.add(s.waits.table, s.request, key, false) }

// takeSlot grants a request that holds the turnstile. The scheduler releases the other claims only after the fence is taken.
func (s *semaphore) takeSlot(slot *ticket) {
	s.waits.table.remove(&s.request.ticket)
	s.keepOnly(s.waits.table, slot)
	s.waits.grant(s.request, s.waits.nextFence())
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
