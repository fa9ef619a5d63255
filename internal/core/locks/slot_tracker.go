package locks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
)

// The slotTrackers of a node have a slotTracker for each semaphore at which it holds or searches, or at which any member waits.
type slotTrackers struct {
	*env
	table *table
	waits *waits

	byName map[string]*slotTracker
}

// A slotTracker records who holds and who waits for the slots of one semaphore. Its records say which slot to try, and when.
// No safety property depends on them: a slot that only seems free refuses the try.
//
// A member with a wait hears of each change to the slots of every other member. A search leaves alone the slots that an older
// wait wants, so a slot that becomes free goes to the oldest wait that can use it.
//
// Its invariant is that between two inputs no local wait is asleep while a slot seems free to it.
type slotTracker struct {
	*slotTrackers
	name string

	held   SlotSet // held has the slots that this node keeps from every caller.
	lost   SlotSet // lost has the slots of lost holds, which keep out only this node's callers.
	wanted SlotSet // wanted has the held slots whose holders have been told of a wait.

	// The remaining fields last for one view.

	reported []SlotSet // reported has the slots that each member last said it holds. It is nil until one has.
	// refused has the slots that have refused a try, and that no member has since reported. They count as taken until retry
	// fires, because nobody would report that they are free again.
	refused SlotSet
	retry   *timers.Timer

	waiting  []*slotWait // waiting has the waits of all members, oldest first.
	searcher *semaphore  // searcher is the local request that has the turnstile, or nil.
}

// A slotWait is the wait of the request that is first in its node's queue for its limit.
type slotWait struct {
	member int
	stamp  uint64     // stamp is a Lamport time that was taken within the turnstile, so a later wait has a higher one.
	slots  SlotSet    // slots has the slots of which any one would end the wait.
	local  *semaphore // local is nil for the wait of another member.
}

// open returns the tracker of a semaphore, which the caller must then use or review.
func (ts *slotTrackers) open(name string) *slotTracker {
	tr := ts.byName[name]
	if tr == nil {
		tr = &slotTracker{slotTrackers: ts, name: name}
		ts.byName[name] = tr
	}
	return tr
}

// send sends a message about slots, which counts as a lock message.
func (ts *slotTrackers) send(to int, m wire.NodeMessage) {
	ts.meter.Sent++
	ts.env.send(to, m)
}

// receive handles a message about slots.
func (ts *slotTrackers) receive(from int, message wire.NodeMessage) {
	ts.meter.Received++
	switch m := message.(type) {
	case SlotsRequest:
		ts.onRequest(from, m)
	case SlotsHeld:
		ts.onHeld(from, m)
	case SlotWait:
		ts.onWait(from, m)
	}
}

func (ts *slotTrackers) check() error {
	for name, tr := range ts.byName {
		if tr.unused() {
			return fmt.Errorf("semaphore %q is tracked for nobody", name)
		}
		for slot := range tr.local().all() {
			if l := ts.table.find(slotKey(name, slot)); l == nil || l.holders.first == nil {
				return fmt.Errorf("slot %d of semaphore %q is tracked without a holder", slot, name)
			}
		}
		for _, w := range tr.waiting {
			if w.local != nil && w.local.asleep() && !w.slots.without(tr.taken(0)).without(tr.awaitedBefore(w)).empty() {
				return fmt.Errorf("a wait at semaphore %q ignores a free slot", name)
			}
		}
	}
	return nil
}

// reset forgets the members of a view that is over. The local searches and waits begin again.
func (ts *slotTrackers) reset() {
	for _, name := range slices.Sorted(maps.Keys(ts.byName)) {
		tr := ts.byName[name]
		for _, w := range tr.waiting {
			if w.local != nil {
				w.local.searchAgain()
			}
		}
		if tr.searcher != nil {
			tr.searcher.searchAgain()
		}
		tr.reported, tr.refused, tr.waiting = nil, SlotSet{}, nil
		tr.review()
	}
}

// slotChanged records the holders of a lock, if it is a slot. The scheduler calls it when it has finished with the lock.
func (ts *slotTrackers) slotChanged(l *lock) {
	if name, role, slot := ParseKey(l.key); role == Slot && slot < MaxLimit {
		tr := ts.open(name)
		tr.update(l)
		tr.review()
	}
}

// locksOf returns the slots of a semaphore that have a local holder.
func (ts *slotTrackers) locksOf(name string) (locks []*lock) {
	if tr := ts.byName[name]; tr != nil {
		for slot := range tr.local().all() {
			if l := ts.table.find(slotKey(name, slot)); l != nil {
				locks = append(locks, l)
			}
		}
	}
	return locks
}

// waitingMembers returns the members that are known to wait at a semaphore.
func (ts *slotTrackers) waitingMembers(name string) (members algo.Set) {
	if tr := ts.byName[name]; tr != nil {
		for _, w := range tr.waiting {
			members = members.With(w.member)
		}
	}
	return members
}

func (ts *slotTrackers) onRequest(from int, m SlotsRequest) {
	response := SlotsHeld{Name: m.Name, ID: m.ID}
	if tr := ts.byName[m.Name]; tr != nil {
		response.Slots = tr.held
	}
	ts.send(from, response)
}

func (ts *slotTrackers) onHeld(from int, m SlotsHeld) {
	tr := ts.byName[m.Name]
	if tr == nil {
		return
	}
	if tr.reported == nil {
		tr.reported = make([]SlotSet, len(ts.view.Members))
	}
	tr.refused = tr.refused.without(tr.reported[from]).without(m.Slots)
	tr.reported[from] = m.Slots
	if s := tr.searcher; s != nil && s.search.turnstile.id == m.ID {
		s.answered(from)
	}
	tr.review()
}

// onWait adds, changes or ends the wait of another member. The response covers the changes since that member last asked.
func (ts *slotTrackers) onWait(from int, m SlotWait) {
	tr := ts.open(m.Name)
	tr.waiting = slices.DeleteFunc(tr.waiting, func(w *slotWait) bool { return w.member == from && w.stamp == m.Stamp })
	if !m.Slots.empty() {
		tr.insert(&slotWait{member: from, stamp: m.Stamp, slots: m.Slots})
		ts.send(from, SlotsHeld{Name: m.Name, Slots: tr.held})
	}
	tr.review()
}

// local returns the slots that have a local holder.
func (tr *slotTracker) local() SlotSet { return tr.held.with(tr.lost) }

// taken returns the slots that seem to have a holder. It disregards the reports of the given members.
func (tr *slotTracker) taken(disregarded algo.Set) SlotSet {
	taken := tr.local().with(tr.refused)
	for member, slots := range tr.reported {
		if !disregarded.Has(member) {
			taken = taken.with(slots)
		}
	}
	return taken
}

// awaitedBefore returns the slots that the waits older than own want. If own is nil, every wait is older.
func (tr *slotTracker) awaitedBefore(own *slotWait) (awaited SlotSet) {
	for _, w := range tr.waiting {
		if w == own {
			break
		}
		awaited = awaited.with(w.slots)
	}
	return awaited
}

// update records the holders of a slot, and reports a change to the members that wait.
func (tr *slotTracker) update(l *lock) {
	_, _, slot := ParseKey(l.key)
	before := tr.held
	tr.held.set(slot, l.valid > 0)
	tr.lost.set(slot, l.valid == 0 && l.holders.first != nil)
	if tr.held == before {
		return
	}
	tr.wanted.set(slot, false)
	for member := range tr.waitingMembers(tr.name).Without(tr.self).All() {
		tr.send(member, SlotsHeld{Name: tr.name, Slots: tr.held})
	}
}

func (tr *slotTracker) noteRefusal(slot int) {
	tr.refused.set(slot, true)
	tr.timers.Stop(tr.retry)
	tr.retry = tr.timers.Start(tr.now+tr.lease()/20, func() {
		tr.refused = SlotSet{}
		tr.review()
	})
}

// addWait adds a wait for a local request that has the turnstile. The next review announces it.
func (tr *slotTracker) addWait(s *semaphore) *slotWait {
	w := &slotWait{member: tr.self, stamp: tr.clock.Tick(), local: s}
	tr.insert(w)
	return w
}

func (tr *slotTracker) endWait(w *slotWait) {
	tr.waiting = slices.DeleteFunc(tr.waiting, func(other *slotWait) bool { return other == w })
	tr.announce(w, SlotSet{})
}

func (tr *slotTracker) insert(w *slotWait) {
	i, _ := slices.BinarySearchFunc(tr.waiting, w, func(a, b *slotWait) int {
		return cmp.Or(cmp.Compare(a.stamp, b.stamp), cmp.Compare(a.member, b.member))
	})
	tr.waiting = slices.Insert(tr.waiting, i, w)
}

// announce tells the members which slots a local wait wants, if that has changed.
func (tr *slotTracker) announce(w *slotWait, slots SlotSet) {
	if w.slots != slots {
		w.slots = slots
		for member := range tr.peers().All() {
			tr.send(member, SlotWait{Name: tr.name, Stamp: w.stamp, Slots: slots})
		}
	}
}

// review acts on a change to the records. It wakes each local wait to which a slot seems free, and tells the local holders
// that are waited for. It drops a tracker that is no longer used.
func (tr *slotTracker) review() {
	if tr.unused() {
		tr.timers.Stop(tr.retry)
		delete(tr.byName, tr.name)
		return
	}
	var awaited SlotSet
	taken := tr.taken(0)
	for _, w := range tr.waiting {
		if s := w.local; s != nil {
			tr.announce(w, slotsBelow(s.limit).without(tr.lost))
			if s.asleep() && !w.slots.without(taken).without(awaited).empty() {
				s.waitForTurnstile()
			}
		}
		awaited = awaited.with(w.slots)
	}
	for slot := range tr.held.within(awaited).without(tr.wanted).all() {
		if l := tr.table.find(slotKey(tr.name, slot)); l != nil && l.notifyHolders(&tr.table.blockers) {
			tr.wanted.set(slot, true)
		}
	}
}

func (tr *slotTracker) unused() bool {
	return tr.searcher == nil && len(tr.waiting) == 0 && tr.local().empty()
}
