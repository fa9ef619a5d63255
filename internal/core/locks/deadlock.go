package locks

import (
	"cmp"
	"container/list"
	"iter"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
)

const (
	searchPause    = 150 * time.Millisecond // Between searches, and the age at which a wait calls for one.
	searchPatience = 500 * time.Millisecond // How long a search waits for a silent member.
)

// A Link is one waiter in a cycle. It keeps the name that the link before it wants.
type Link struct {
	Node  string // Empty for this node while it is in no view.
	Keeps string
	Wants string
}

// Cycle returns the cycle of a request whose state is Deadlock, beginning with that request.
//
// A wait keeps the holds that it is Within, directly or not, and those of its Names that it has got.
// Waits that each need a name which the next one keeps are a cycle; a wait at a semaphore counts only
// if every one of its slots is kept for good. One wait of each cycle fails, always one with a Within,
// and normally within half a second. A request for a name that it is Within fails at once, even if
// both only read.
//
// A wait fails only if its whole cycle stood at one instant during the latest search. Another wait
// of the cycle may of course be cancelled between that instant and the failure.
//
// These cycles are not seen:
//
//   - those that pass through anything but Within, such as a channel, or a hold that is not named as one;
//   - those in which a request waits only for its turn: a reader behind a waiting writer;
//   - those that pass through a lost hold, or through a member that takes over half a second to answer;
//   - those with a wait that does not fit in its member's answer, which has room for the oldest two
//     thousand or so that keep a wanted name.
func (r *Request) Cycle() []Link {
	if r.more == nil {
		return nil
	}
	return r.more.cycle
}

// A detector searches for cycles for as long as some wait of this node has a Within.
//
// Members answer at different moments, so their answers could add up to a cycle that never stood.
// Each is therefore asked only about the tickets that it had issued by its previous answer. A wait
// that it reports then began before the question was sent, and lasted until after; and what a wait
// keeps can only shrink. So all that is reported was true together, at the moment of asking.
type detector struct {
	waits   list.List               // The waiting requests that may keep something, oldest first.
	running bool                    // A search, or the pause before one, is under way.
	newest  [algo.MaxMembers]uint64 // Each member's newest ticket at some earlier time in this view.
}

// enclosing yields the holds that cannot end while r waits. Release breaks the chain.
func (r *Request) enclosing() iter.Seq[*Request] {
	return func(yield func(*Request) bool) {
		for h := r.more.within; h != nil && yield(h) && h.more != nil; {
			h = h.more.within
		}
	}
}

// reenters returns a name for which a new request could only wait for itself, if there is one.
func (m *Machine) reenters(r *Request) (name string, found bool) {
	x := r.more
	switch {
	case x.limit > 0:
		for slot := range x.limit {
			if !m.enclosedBy(r, slotKey(r.name, slot)) {
				return "", false
			}
		}
		return r.name, true
	case x.keys != nil:
		for _, key := range x.keys {
			if m.enclosedBy(r, key) {
				return nameOf(key), true
			}
		}
		return "", false
	default:
		return r.name, m.enclosedBy(r, lockKey(r.name))
	}
}

// enclosedBy reports whether a hold round r keeps local callers from key.
func (m *Machine) enclosedBy(r *Request, key string) bool {
	if !m.busy(key) {
		return false
	}
	for h := range r.enclosing() {
		for t := range h.tickets() {
			if t.lock.key == key && !h.lingers() {
				return true
			}
		}
	}
	return false
}

func (m *Machine) failReentry(r *Request, name string) {
	m.cfg.Marks.Hit("locks: a request is within a hold of its own name")
	link := Link{Keeps: name, Wants: name}
	if m.view != nil {
		link.Node = cmp.Or(r.label().guest, m.view.Members[m.self].Name)
	}
	r.more.cycle, r.more.awaits = []Link{link}, lockKey(name)
	m.fail(r, Deadlock)
}

// suspect puts a waiting request where searches find it.
func (m *Machine) suspect(r *Request) {
	d := &m.detector
	r.more.suspected = d.waits.PushBack(r)
	if r.more.within != nil && !d.running {
		m.pauseSearch()
	}
}

func (m *Machine) acquit(r *Request) {
	if r.more != nil && r.more.suspected != nil {
		m.detector.waits.Remove(r.more.suspected)
		r.more.suspected = nil
	}
}

func (m *Machine) suspects() iter.Seq[*Request] {
	return func(yield func(*Request) bool) {
		for e := m.detector.waits.Front(); e != nil && yield(e.Value.(*Request)); {
			e = e.Next()
		}
	}
}

func (m *Machine) pauseSearch() {
	m.detector.running = true
	m.timers.Start(m.now+searchPause, m.search)
}

// search asks the members for their waits, if one of ours that has a Within has lasted a while.
func (m *Machine) search() {
	d := &m.detector
	d.running = false
	for r := range m.suspects() {
		switch {
		case r.more.within == nil:
			continue
		case m.view == nil || m.now-r.since < searchPause:
			m.pauseSearch()
		default:
			d.running = true
			m.startSurvey(&survey{question: m.waitsQuestion, finish: m.endSearch}, searchPatience)
		}
		return
	}
}

func (m *Machine) waitsQuestion(member int) question {
	return question{waits: true, upTo: m.detector.newest[member]}
}

// endSearch fails those of the victims that are ours. The other members fail theirs.
func (m *Machine) endSearch(s *survey) {
	m.pauseSearch()
	var waits []*wait
	for member, a := range s.answers {
		switch {
		case member == m.self:
			// Tickets and surveys take their ids from one counter, so these are older than the question.
			a = m.waitsUpTo(s.id, maxRows)
		case s.silent.Has(member):
			continue
		default:
			m.detector.newest[member] = a.newest
		}
		for _, w := range a.waits {
			w.member, waits = member, append(waits, w)
		}
	}
	cycles := map[uint64][]Link{}
	for _, cycle := range findCycles(waits) {
		if victim := cycle[0]; victim.member == m.self && victim.nested {
			cycles[victim.id] = m.spell(cycle)
		}
	}
	var victims []*Request
	for r := range m.suspects() {
		if r.more.cycle = cycles[r.awaited().id]; r.more.cycle != nil {
			victims = append(victims, r)
		}
	}
	for _, r := range victims {
		m.cfg.Marks.Hit("locks: a wait in a cycle fails")
		m.fail(r, Deadlock)
	}
}

func (m *Machine) spell(cycle []*wait) []Link {
	links := make([]Link, len(cycle))
	before := cycle[len(cycle)-1]
	for i, w := range cycle {
		links[i] = Link{Node: cmp.Or(w.guest, m.view.Members[w.member].Name), Keeps: nameOf(before.key), Wants: nameOf(w.key)}
		before = w
	}
	return links
}

// waitsUpTo lists the waits, up to the given ticket, that keep something which others may want.
func (m *Machine) waitsUpTo(newest uint64, room int) (a answer) {
	for r := range m.suspects() {
		at := r.awaited()
		if at.id > newest {
			continue
		}
		var w *wait
		for t := range r.kept() {
			if !m.mayBeWanted(t) {
				continue
			}
			if w == nil && a.reserve(room) {
				w = &wait{id: at.id, key: at.lock.key, mode: at.asked(), limit: r.more.limit, nested: r.more.within != nil, guest: r.label().guest}
				a.waits = append(a.waits, w)
			}
			if !a.reserve(room) {
				return a
			}
			w.keeps = append(w.keeps, algo.Claim{Name: t.lock.key, Mode: t.mode})
		}
	}
	return a
}

// mayBeWanted keeps answers short. Only the exclusive holder of a name hears of every wait for it.
func (m *Machine) mayBeWanted(t *ticket) bool {
	l := t.lock
	return t.role() == Slot || t.mode == algo.Shared || l.waiters.first != nil || m.algorithm.Contended(l.key)
}

// awaited returns the ticket that stands for a request's wait. At a semaphore it is the gate's.
func (r *Request) awaited() *ticket {
	if x := r.more; x.keys != nil {
		return x.parts[len(x.parts)-1]
	}
	return &r.ticket
}

// kept yields the tickets that go on holding for as long as r waits.
func (r *Request) kept() iter.Seq[*ticket] {
	return func(yield func(*ticket) bool) {
		for _, t := range r.more.parts {
			if r.more.keys != nil && t.place == holding && !yield(t) {
				return
			}
		}
		for h := range r.enclosing() {
			for t := range h.tickets() {
				if h.State() == Held && !yield(t) {
					return
				}
			}
		}
	}
}
