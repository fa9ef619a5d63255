package locks

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
)

// A semaphore is a row of exclusive slots. A request takes three more hidden locks on its way to one:
//
//   - The gate, shared, for all of its wait. It keeps nobody out. It is the one ticket that stands for the wait, so
//     inspections and the search for deadlocks find the waiter there, and other members know to ask its node.
//   - The queue of its limit. That keeps the order, and leaves one request of each limit to ask for slots.
//   - The turnstile, while it tries the slots and when it is granted. That makes the fences rise.
//     Nobody waits for a slot in there, so nobody keeps out a caller with a higher limit.
//
// The gate's ticket is the request's own, and the queue's is the first of its parts.

// MaxLimit is the size of the largest semaphore. A wait at a full one claims each of its slots.
const MaxLimit = 1024

// nextSlot takes on a request at a semaphore, from a ticket that has come to hold.
func (m *Machine) nextSlot(r *Request, t *ticket) {
	x := r.more
	switch role := t.role(); {
	case role == Gate:
		m.addPart(r, queueKey(r.name, x.limit), false)
	case role == Queue:
		m.addPart(r, turnstileKey(r.name), false)
	case role == Turnstile && x.parts[1] == t:
		m.guessSlot(r)
	case role == Turnstile:
		m.takeSlot(r, x.parts[1])
	case t.try:
		m.takeSlot(r, t)
	default:
		m.keepParts(r, x.parts[0], t)
		m.addPart(r, turnstileKey(r.name), false)
	}
}

// guessSlot tries one slot, which is cheaper than trying all. Members begin at different ones.
func (m *Machine) guessSlot(r *Request) {
	x := r.more
	start := m.self * x.limit / len(m.view.Members)
	for i := range x.limit {
		if key := slotKey(r.name, (start+i)%x.limit); !m.busy(key) {
			x.guessing = true
			m.addPart(r, key, true)
			return
		}
	}
	m.awaitSlots(r)
}

// slotRefused tries the other slots after a wrong guess. To wait for them would tell their holders
// that they are wanted, though one may be free.
func (m *Machine) slotRefused(r *Request, t *ticket) {
	x := r.more
	if x.guessing {
		x.guessing = false
		for slot := range x.limit {
			if key := slotKey(r.name, slot); !m.busy(key) {
				m.addPart(r, key, true)
			}
		}
	}
	m.leave(t)
	x.parts = slices.DeleteFunc(x.parts, func(other *ticket) bool { return other == t })
	if x.parts[len(x.parts)-1].role() == Turnstile {
		m.awaitSlots(r)
	}
}

// awaitSlots waits for every slot at once, so that none is free while somebody waits.
func (m *Machine) awaitSlots(r *Request) {
	m.cfg.Marks.Hit("locks: a wait for any slot")
	m.keepParts(r, r.more.parts[0])
	for slot := range r.more.limit {
		m.addPart(r, slotKey(r.name, slot), false)
	}
}

// takeSlot grants a request that is in the turnstile. The others hear of that only after the fence is taken.
func (m *Machine) takeSlot(r *Request, slot *ticket) {
	m.leave(&r.ticket)
	m.keepParts(r, slot)
	m.grant(r)
}

func (t *ticket) role() Role {
	_, role, _ := ParseKey(t.lock.key)
	return role
}

// asked returns the mode that a ticket's caller asked for, which at a gate is not the ticket's own.
func (t *ticket) asked() algo.Mode {
	if t.role() == Gate {
		return algo.Exclusive
	}
	return t.mode
}
