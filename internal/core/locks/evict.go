package locks

import "slices"

// A Target says which holds an operator ends. A zero field stands for any.
type Target struct {
	Name   string // A lock or a semaphore. A hold of several names ends whole.
	Fences []int64
	Guest  string
}

func (t *Target) picks(guest string, fence int64) bool {
	return (t.Guest == "" || guest == t.Guest) && (t.Fences == nil || slices.Contains(t.Fences, fence))
}

func (t *Target) covers(r *Request) bool {
	if r.State() == Waiting || !t.picks(r.label().guest, r.fence) {
		return false
	}
	keys, _ := r.heldKeys()
	return t.Name == "" || slices.ContainsFunc(keys, func(key string) bool { return nameOf(key) == t.Name })
}

// Evict ends every hold and frees the local queues, and returns how many holds that was. The names
// of valid holds stay taken for as long as those were certain, and for the usual notice at least.
// That is less than a lease.
func (m *Machine) Evict() int { return m.EvictOnly(Target{}) }

// EvictOnly is Evict for some holds. If they are picked by name, its window ends too, whoever opened it.
func (m *Machine) EvictOnly(target Target) int {
	count, window := 0, m.evictWindow(target)
	if window != 0 {
		count++
	}
	for _, r := range m.requests() {
		if !target.covers(r) {
			continue
		}
		switch {
		case r.State() == Held:
			m.cfg.Marks.Hit("locks: a hold is evicted")
			r.extras().promised = max(m.Certain(r), m.now+m.Lease()/10)
			m.endHold(r, Evicted)
			m.letGo(r)
		case r.State() == Lost:
			m.dropTickets(r)
		default:
			continue
		}
		if r.fence != window {
			count++
		}
	}
	m.settle()
	return count
}

// evictWindow withdraws the open window that a target names, and returns its fence, or zero if there is none.
func (m *Machine) evictWindow(target Target) int64 {
	w, _ := m.windows.Find(lockKey(target.Name))
	if !m.windows.Reserved(w.Name) || !target.picks(w.Owner.Guest, w.Fence) {
		return 0
	}
	m.windows.Withdraw(w.Name, w.Caller, w.Length)
	return w.Fence
}
