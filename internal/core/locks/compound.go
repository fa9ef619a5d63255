package locks

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
)

// begin starts, or starts again, a request that takes several tickets or has a window.
func (m *Machine) begin(r *Request) {
	switch {
	case r.more.once != nil:
		m.beginOnce(r)
	case r.more.keys != nil:
		m.nextName(r)
	default:
		m.enqueue(&r.ticket, r, gateKey(r.name), algo.Shared, false)
	}
}

// nextName asks for one more of several names. Everybody takes them in the same order, so there
// is no cycle; and the fence is taken last, so it is above the earlier ones of each name.
func (m *Machine) nextName(r *Request) {
	if x := r.more; len(x.parts) < len(x.keys) {
		x.awaits = x.keys[len(x.parts)]
		m.addPart(r, x.awaits, false)
		r.changed()
	} else {
		m.grant(r)
	}
}

func (m *Machine) addPart(r *Request, key string, try bool) {
	t := new(ticket)
	r.more.parts = append(r.more.parts, t)
	m.enqueue(t, r, key, algo.Exclusive, try)
}

// keepParts drops all of a request's parts but those given.
func (m *Machine) keepParts(r *Request, keep ...*ticket) {
	for _, t := range r.more.parts {
		if !slices.Contains(keep, t) {
			m.leave(t)
		}
	}
	r.more.parts = keep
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
