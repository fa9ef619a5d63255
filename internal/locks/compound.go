package locks

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
)

// MaxLimit is the size of the largest semaphore. A wait at a full one claims each of its slots.
const MaxLimit = 1024

// begin starts, or starts again, a request that takes several tickets.
func (m *Machine) begin(r *Request) {
	if r.more.keys != nil {
		m.nextName(r)
	} else {
		m.enqueue(&r.ticket, r, gateKey(r.name), algo.Exclusive, false)
	}
}

// nextName asks for one more of several names. Everybody takes them in the same order, so there
// is no cycle; and the fence is taken last, so it is above the earlier ones of each name.
func (m *Machine) nextName(r *Request) {
	if x := r.more; len(x.parts) < len(x.keys) {
		m.addPart(r, x.keys[len(x.parts)], false)
	} else {
		m.grant(r)
	}
}

// nextSlot takes on a request at a semaphore, which is a row of exclusive slots behind a gate.
// Only the gate's holder asks for slots: that keeps the order, and makes the fences rise.
func (m *Machine) nextSlot(r *Request, t *ticket) {
	x := r.more
	if t != &r.ticket {
		x.parts = slices.DeleteFunc(x.parts, func(other *ticket) bool { return other == t })
		m.dropTickets(r)
		x.parts = []*ticket{t}
		m.grant(r)
		return
	}
	// Guessing a free slot is cheaper than asking for all. Members begin at different ones.
	start := m.self * x.limit / len(m.view.Members)
	for i := range x.limit {
		if key := slotKey(r.name, (start+i)%x.limit); !m.busy(key) {
			m.addPart(r, key, true)
			return
		}
	}
	m.awaitSlots(r)
}

// awaitSlots waits for every slot at once, so that none is free while somebody waits.
func (m *Machine) awaitSlots(r *Request) {
	m.cfg.Marks.Hit("locks: a wait for any slot")
	m.dropParts(r)
	for slot := range r.more.limit {
		m.addPart(r, slotKey(r.name, slot), false)
	}
}

func (m *Machine) addPart(r *Request, key string, try bool) {
	t := new(ticket)
	r.more.parts = append(r.more.parts, t)
	m.enqueue(t, r, key, algo.Exclusive, try)
}

func (m *Machine) dropParts(r *Request) {
	for _, t := range r.more.parts {
		m.leave(t)
	}
	r.more.parts = nil
}

// holdsPart reports whether a waiting request has got any of what it needs.
func (r *Request) holdsPart() bool { return r.firstTicket().place == holding }

func sortedKeys(names []string) []string {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = lockKey(name)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
