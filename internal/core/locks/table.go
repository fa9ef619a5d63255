package locks

import (
	"fmt"

	"github.com/peerlock/peerlock/internal/algo"
)

// maxSpare is how many unused locks a table keeps, so that locking allocates none.
const maxSpare = 256

// A table holds the locks that have a ticket. Its methods only move tickets and mark locks as dirty. The scheduler does the
// rest.
//
// Its invariant is that byKey has exactly the locks of all, and the parked lock.
type table struct {
	byKey map[string]*lock
	all   []*lock // The order of all depends only on the table's history, never on that of a map.
	dirty []*lock // dirty lists the locks at which the scheduler may have a step to take.

	node     *string // node is the name of this node.
	blockers blockers

	newestTicket uint64 // newestTicket is the id of the latest ticket.

	spare  []*lock // spare lists unused locks.
	recent *lock   // recent is the lock that was opened last. It is most often the next to be looked for.
	parked *lock   // parked is the lock that was closed last. It stays in byKey, so opening it again leaves the map alone.
}

func (tb *table) check() error {
	indexed := len(tb.byKey)
	if tb.parked != nil {
		indexed--
	}
	if indexed != len(tb.all) {
		return fmt.Errorf("%d locks are in use, but %d are indexed", len(tb.all), indexed)
	}
	for i, l := range tb.all {
		if l.index != i || tb.byKey[l.key] != l {
			return fmt.Errorf("lock %q is indexed wrongly", l.key)
		}
		if flaw := l.flaw(); flaw != "" {
			return fmt.Errorf("lock %q: %s", l.key, flaw)
		}
	}
	return nil
}

// find returns the lock of a key, or nil if it is not in use.
func (tb *table) find(key string) *lock {
	if l := tb.recent; l != nil && l.key == key {
		return l
	}
	if l := tb.byKey[key]; l != tb.parked {
		return l
	}
	return nil
}

// open returns the lock of a key, and adds it to the table if it is not in use.
func (tb *table) open(key string) *lock {
	l := tb.parked
	if l != nil && l.key == key {
		tb.parked = nil
		l.index, tb.all = len(tb.all), append(tb.all, l)
	} else if l = tb.byKey[key]; l == nil {
		if n := len(tb.spare) - 1; n >= 0 {
			l, tb.spare = tb.spare[n], tb.spare[:n]
		} else {
			l = new(lock)
		}
		l.key, tb.byKey[key] = key, l
		l.index, tb.all = len(tb.all), append(tb.all, l)
	}
	tb.recent = l
	return l
}

// close removes an idle lock.
func (tb *table) close(l *lock) {
	if old := tb.parked; old != nil {
		delete(tb.byKey, old.key)
		if len(tb.spare) < maxSpare {
			tb.spare = append(tb.spare, old)
		}
	}
	n := len(tb.all) - 1
	last := tb.all[n]
	tb.all[l.index], last.index = last, l.index
	tb.all[n], tb.all = nil, tb.all[:n]
	if n == 0 && cap(tb.all) > 16*maxSpare {
		tb.byKey, tb.all = map[string]*lock{l.key: l}, nil // A map never shrinks.
	}
	*l, tb.parked, tb.recent = lock{key: l.key}, l, nil
}

// busy reports whether a local request holds or waits for a key.
func (tb *table) busy(key string) bool {
	l := tb.find(key)
	return l != nil && !l.idle()
}

// hasWaiter reports whether a local request waits for a key.
func (tb *table) hasWaiter(key string) bool {
	l := tb.find(key)
	return l != nil && l.waiters.first != nil
}

// localWriter returns this program's request that holds a key exclusively, or nil. The hold may be lost.
func (tb *table) localWriter(key string) *Request {
	l := tb.find(key)
	if l == nil || l.holders.first == nil || l.holders.first.mode != algo.Exclusive {
		return nil
	}
	if r := l.holders.first.request; r.guest() == nil && (r.State() == Held || r.State() == Lost) {
		return r
	}
	return nil
}

// appendRequests appends each request that has a ticket, once.
func (tb *table) appendRequests(requests []*Request) []*Request {
	for _, l := range tb.all {
		for _, t := range []*ticket{l.holders.first, l.waiters.first} {
			for ; t != nil; t = t.next {
				if t == t.request.firstTicket() {
					requests = append(requests, t.request)
				}
			}
		}
	}
	return requests
}

// enqueue puts t at the back of a key's queue, as a ticket of r.
func (tb *table) enqueue(t *ticket, r *Request, key string, mode algo.Mode, try bool) {
	l := tb.open(key)
	tb.newestTicket++
	*t = ticket{request: r, lock: l, id: tb.newestTicket, mode: mode, try: try, state: queued}
	l.waiters.push(t)
	tb.markDirty(l)
}

// insertHolder returns a new ticket of r that holds a key at once. It is only for the start of a view, when the new
// algorithm is about to be told of every valid hold.
func (tb *table) insertHolder(r *Request, key string, mode algo.Mode) *ticket {
	l := tb.open(key)
	if hidden(key) { // The scheduler must report a slot to its tracker.
		tb.markDirty(l)
	}
	tb.newestTicket++
	t := &ticket{request: r, lock: l, id: tb.newestTicket, mode: mode}
	l.addHolder(t)
	l.claim, l.claimant, l.granted, l.notifyDue = mode, t.id, true, true
	return t
}

// remove takes a ticket away from its lock, if it has one.
func (tb *table) remove(t *ticket) {
	l := t.lock
	switch t.state {
	case unqueued:
		return
	case queued:
		l.waiters.remove(t)
	case admitted:
		if l.waiters.first != nil && t.request.fence != 0 {
			tb.notePredecessor(l, t.request.holder(tb.node))
		}
		l.valid--
		l.holders.remove(t)
	case lost:
		l.holders.remove(t)
	}
	t.lock, t.state = nil, unqueued
	tb.markDirty(l)
}

// removeAll removes every ticket of a request.
func (tb *table) removeAll(r *Request) {
	tb.remove(&r.ticket)
	if r.kind != nil {
		r.kind.extraTickets().keepOnly(tb)
	}
}

// markLost makes an admitted ticket stop backing the claim. The ticket stays among the holders.
func (tb *table) markLost(t *ticket) {
	t.state = lost
	t.lock.valid--
	tb.markDirty(t.lock)
}

// resetClaims forgets the claims of a view that is over, and returns those that valid holds carry into the next.
func (tb *table) resetClaims() []algo.Claim {
	held := make([]algo.Claim, 0, len(tb.all))
	for _, l := range tb.all {
		l.contended = false
		if l.valid == 0 {
			l.claim, l.granted = algo.None, false
		} else if !localOnly(l.key) {
			held = append(held, algo.Claim{Name: l.key, Mode: l.claim})
		}
	}
	return held
}

func (tb *table) markDirty(l *lock) {
	if !l.dirty {
		l.dirty = true
		tb.dirty = append(tb.dirty, l)
	}
}

// markAllDirty leaves out the locks that are only held. They have no step to take, and there may be millions of them.
func (tb *table) markAllDirty() {
	for _, l := range tb.all {
		if l.valid == 0 || l.waiters.first != nil || l.holders.first.request.State() == Waiting {
			tb.markDirty(l)
		}
	}
}
