package locks

import "slices"

// A Target says which holds an operator ends. A zero field stands for any.
type Target struct {
	Name   string // A lock or a semaphore. A hold of several names ends whole.
	Fences []int64
	Guest  string
}

func (t *Target) covers(r *Request) bool {
	if r.State() == Waiting || t.Guest != "" && r.label().guest != t.Guest || t.Fences != nil && !slices.Contains(t.Fences, r.fence) {
		return false
	}
	keys, _ := r.heldKeys()
	return t.Name == "" || slices.ContainsFunc(keys, func(key string) bool { return nameOf(key) == t.Name })
}

// Evict ends every hold and frees the local queues, and returns how many holds that was. The names
// of valid holds stay taken for as long as those were certain, and for the usual notice at least.
// That is less than a lease.
func (m *Machine) Evict() int { return m.EvictOnly(Target{}) }

// EvictOnly is Evict for some holds. If they are picked by name, their windows end too, even after an unlock.
func (m *Machine) EvictOnly(target Target) int {
	count := 0
	for _, r := range m.requests() {
		if !target.covers(r) {
			continue
		}
		cut := target.Name != "" && r.windowIsOpen()
		if cut {
			r.more.windowEnd = m.now
			m.endWindow(r)
		}
		switch {
		case r.State() == Held:
			m.cfg.Marks.Hit("locks: a hold is evicted")
			r.extras().promised = max(m.Certain(r), m.now+m.Lease()/10)
			m.endHold(r, Evicted)
			m.letGo(r)
		case r.State() == Lost:
			m.dropTickets(r)
		case cut:
			m.letGo(r)
		default:
			continue
		}
		count++
	}
	m.settle()
	return count
}
