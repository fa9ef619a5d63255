package locks

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/core/windows"
)

// A Target says which holds an operator ends. A zero field matches any hold. A Target is also the question that makes another
// member evict.
type Target struct {
	Name   string  // Name is that of a lock or a semaphore. A hold of several names ends whole.
	Fences []int64 // Fences has at most MaxFences elements.
	Guest  string
}

// MaxFences is the largest number of fences in a Target that is sent to another member.
const MaxFences = queries.MaxItems

// Size implements wire.NodeMessage.
func (t Target) Size() int { return len(t.Name) + len(t.Guest) + binary.MaxVarintLen64*len(t.Fences) }

func (t Target) matchesOwner(guest string, fence int64) bool {
	return (t.Guest == "" || guest == t.Guest) && (t.Fences == nil || slices.Contains(t.Fences, fence))
}

func (t Target) matches(r *Request) bool {
	if !t.matchesOwner(r.guestName(), r.fence) {
		return false
	}
	keys, _ := r.heldKeys()
	return t.Name == "" || slices.ContainsFunc(keys, func(key string) bool { return nameOf(key) == t.Name })
}

// An Eviction is one operator's eviction at several members. It is used once.
type Eviction struct {
	Observer Observer          // Observer learns when the eviction is done.
	Targets  map[string]Target // Targets says what to evict at each member, by the member's name.

	Holds  int      // Holds is how many holds are known to have ended.
	Silent []string // Silent lists the members of Targets that did not answer, sorted.
}

// Evict ends the holds of this node that match a target, and returns how many there were. It also removes matching lost holds
// from the local queues. If the target has a name, the open window of that name ends too, whoever opened it.
//
// The names of a valid hold stay reserved for as long as the hold was certain, and at least for a tenth of a lease.
func (m *Machine) Evict(target Target) int {
	count := m.evictor.evict(target)
	m.settle()
	return count
}

// EvictAt runs Evict at several members, which may include this node. The eviction is done when they have all answered or the
// timeout has passed, perhaps during the call. The caller has checked each target against the limits of package wire.
func (m *Machine) EvictAt(e *Eviction, timeout time.Duration) {
	m.evictor.start(e, timeout)
	m.settle()
}

// An evictor ends holds for an operator, at this node and at other members.
type evictor struct {
	*env
	holds   *holds
	windows *windows.Store
	client  *queries.Client
}

func (ev *evictor) start(e *Eviction, timeout time.Duration) {
	// A member that has answered is not asked again in a new view, where it might end a later hold.
	pending := maps.Clone(e.Targets)
	if target, ok := pending[ev.memberName(ev.self)]; ok {
		e.Holds = ev.evict(target)
		delete(pending, ev.memberName(ev.self))
	}
	q := &queries.Query{}
	q.Question = func(member int) queries.Question {
		if target, ok := pending[ev.memberName(member)]; ok {
			return target
		}
		return nil
	}
	q.Answered = func(member int) {
		delete(pending, ev.memberName(member))
		for _, item := range q.Answers[member].Items {
			if evicted, ok := item.(EvictedItem); ok {
				e.Holds += evicted.Holds
			}
		}
	}
	q.Done = func() {
		e.Silent = slices.Sorted(maps.Keys(pending))
		e.Observer.Changed()
	}
	ev.client.Start(q, timeout)
}

func (ev *evictor) answer(target Target) queries.Answer {
	return queries.Answer{Items: []queries.Item{EvictedItem{Holds: ev.evict(target)}}}
}

// evict counts a window and the hold that opened it as one.
func (ev *evictor) evict(target Target) int {
	count, windowFence := 0, ev.evictWindow(target)
	if windowFence != 0 {
		count++
	}
	for _, r := range ev.holds.allRequests() {
		switch state := r.State(); {
		case state != Held && state != Lost || !target.matches(r):
			continue
		case state == Held:
			ev.mark("locks: a hold is evicted")
			ev.holds.end(r, Evicted, max(r.Certain(ev.standing), ev.now+ev.lease()/10))
		default:
			ev.holds.free(r)
		}
		if r.fence != windowFence {
			count++
		}
	}
	if ev.cfg.OnEvict != nil {
		ev.cfg.OnEvict(target, count)
	}
	return count
}

// evictWindow withdraws the open window that a target matches, and returns its fence. It returns zero if there is none.
func (ev *evictor) evictWindow(target Target) int64 {
	w, _ := ev.windows.Find(lockKey(target.Name))
	if !ev.windows.Reserved(w.Name) || !target.matchesOwner(w.Owner.Guest, w.Fence) {
		return 0
	}
	ev.windows.Withdraw(w.Name, w.Caller, w.Length)
	return w.Fence
}
