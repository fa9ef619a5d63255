package locks

import (
	"fmt"

	"github.com/peerlock/peerlock/internal/algo"
)

// maxSpare is how many unused locks a table keeps, so that locking allocates none.
const maxSpare = 256

// A lock is the local state of a name that some caller holds or waits for.
type lock struct {
	key     string
	index   int // In table.all.
	waiters line
	holders line // All in one mode. Lost holds stay until they are released.
	valid   int  // How many of the holders are not lost. While there are any, the claim is granted.

	claim     algo.Mode // None if the algorithm has no claim.
	claimant  uint64    // The ticket that the claim was made for.
	asked     uint64    // The newest ticket that existed then.
	granted   bool
	refused   bool
	contended bool // Another member waits for the claim.
	untold    bool // Some holder has yet to learn that somebody waits.
	dirty     bool
}

// flaw returns an invariant that a lock breaks between two inputs, or "".
func (l *lock) flaw() string {
	valid := 0
	for t := l.holders.first; t != nil; t = t.next {
		switch state := t.request.State(); {
		case t.lock != l || t.place < holding:
			return "a holder's ticket is out of place"
		case t.prev != nil && t.mode.Conflicts(t.prev.mode) && (t.prev.place == holding || t.request.guest() == nil): // An heir may have lost the name.
			return "its holders conflict"
		case (t.place == stale) != (state == Lost):
			return "a ticket and its request disagree on whether it is lost"
		case t.place == holding && (!l.granted || l.claim != t.mode):
			return "a holder has no granted claim"
		case t.request.lingers() && (t.request.more == nil || t.request.more.timer == nil):
			return "it is kept for ever after its hold"
		case t.place == holding:
			valid++
		}
	}
	for t := l.waiters.first; t != nil; t = t.next {
		overtaken := t.prev != nil && t.prev.id >= t.id && t.prev.request.once() == nil
		if t.lock != l || t.place != waiting || t.request.State() != Waiting || overtaken {
			return "a waiter's ticket is out of place"
		}
	}
	switch {
	case valid != l.valid:
		return "its holders are miscounted"
	case l.idle() || l.dirty || l.refused || l.granted && valid == 0:
		return "it has not settled"
	case l.contended && !l.granted:
		return "it is contended without holding"
	case l.claim != algo.None && !l.granted && (l.waiters.first == nil || l.waiters.first.id != l.claimant):
		return "its claim is for nobody"
	}
	return ""
}

// A ticket is a request's place at one lock.
type ticket struct {
	request    *Request
	lock       *lock // Nil when it is in no line.
	prev, next *ticket
	id         uint64
	mode       algo.Mode
	try        bool
	place      place
}

type place uint8

const (
	nowhere place = iota
	waiting
	holding
	stale // Among the holders, but lost.
)

// A line is a queue that tickets can leave at any point.
type line struct{ first, last *ticket }

func (q *line) push(t *ticket) {
	if t.prev = q.last; q.last == nil {
		q.first = t
	} else {
		q.last.next = t
	}
	q.last = t
}

func (q *line) pushFront(t *ticket) {
	if t.next = q.first; q.first == nil {
		q.last = t
	} else {
		q.first.prev = t
	}
	q.first = t
}

func (q *line) remove(t *ticket) {
	if t.prev == nil {
		q.first = t.next
	} else {
		t.prev.next = t.next
	}
	if t.next == nil {
		q.last = t.prev
	} else {
		t.next.prev = t.prev
	}
	t.prev, t.next = nil, nil
}

// A table holds the locks in use, in an order that depends on their history alone.
type table struct {
	byKey  map[string]*lock
	all    []*lock
	spare  []*lock
	recent *lock // The latest to be opened, which is most often the next to be looked for.
	parked *lock // The latest to be closed. It stays in byKey, so that locking it again spares the map.
}

// check reports a broken invariant.
func (tb *table) check() error {
	filed := len(tb.byKey)
	if tb.parked != nil {
		filed--
	}
	if filed != len(tb.all) {
		return fmt.Errorf("%d locks are in use, but %d are filed", len(tb.all), filed)
	}
	for i, l := range tb.all {
		if l.index != i || tb.byKey[l.key] != l {
			return fmt.Errorf("lock %q is misfiled", l.key)
		}
		if flaw := l.flaw(); flaw != "" {
			return fmt.Errorf("lock %q: %s", l.key, flaw)
		}
	}
	return nil
}

func (tb *table) find(key string) *lock {
	if l := tb.recent; l != nil && l.key == key {
		return l
	}
	if l := tb.byKey[key]; l != tb.parked {
		return l
	}
	return nil
}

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
