package locks

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/windows"
)

// ConfirmWindow records that a guest has the grant of a request. It does nothing unless the request has a window.
func (m *Machine) ConfirmWindow(r *Request) {
	if c := r.onceCall(); c != nil && r.fence != 0 {
		m.once.confirm(c)
		m.settle()
	}
}

// WithdrawWindow cancels the window of a guest's call that has ended without a grant. Only the guest can know that it has.
func (m *Machine) WithdrawWindow(name string, caller uint64, window time.Duration) {
	m.once.store.Withdraw(lockKey(name), caller, window)
	m.settle()
}

// The onceLocks of a node apply the windows of Once to its locks. The store has the records, and each
// onceCall has the state of one call.
//
// Their invariant is that a request without a window is not admitted to a lock whose name has an open window.
type onceLocks struct {
	*env
	guard *guard
	table *table
	waits *waits
	store *windows.Store
}

// concerns reports whether step could have anything to do at a lock. It spares a plain lock the cost of that call.
func (o *onceLocks) concerns(l *lock) bool {
	return o.store.Len() > 0 || l.holders.first.hasKind() || l.waiters.first.hasKind()
}

// hasKind reports whether a ticket, which may be nil, belongs to a request for more than a plain lock.
func (t *ticket) hasKind() bool { return t != nil && t.request.kind != nil }

// step takes one step that a window calls for at a lock, and reports whether there was one to take.
func (o *onceLocks) step(l *lock) bool {
	if c := l.openingCall(); c != nil {
		return c.commit()
	}
	head := l.waiters.first
	if head == nil {
		return false
	}
	switch c := head.request.onceCall(); {
	case c != nil && l.holders.first != nil && c.timer == nil:
		c.seekHolder()
	case c != nil && c.windowTaken():
		o.waits.fail(head.request, Refused)
	case c != nil || !o.store.Reserved(l.key):
		return false
	case head.try:
		o.waits.fail(head.request, Refused)
	default:
		return l.claim == algo.None && l.promoteOnceCall()
	}
	return true
}

// keepsOut reports whether the first ticket of a queue must not be admitted yet.
func (o *onceLocks) keepsOut(head *ticket) bool {
	return (head.request.kind != nil || o.store.Len() > 0) && o.keepsOutSlow(head)
}

// keepsOutSlow is apart from keepsOut so that the compiler can inline the test for a plain lock.
func (o *onceLocks) keepsOutSlow(head *ticket) bool {
	if c := head.request.onceCall(); c != nil {
		return c.paused || !o.store.Ready()
	}
	return o.store.Reserved(head.lock.key)
}

// openingCall returns the call that has the lock and waits for its window to be stored, or nil.
func (l *lock) openingCall() *onceCall {
	if t := l.holders.first; t != nil {
		if c, ok := t.request.kind.(*onceCall); ok && c.opening() {
			return c
		}
	}
	return nil
}

// promoteOnceCall moves the first request with a window ahead of the other waiters, which wait for a window to end. It
// reports whether there was such a request.
func (l *lock) promoteOnceCall() bool {
	if l.waiters.tries == 0 {
		return false
	}
	for t := l.waiters.first; t != nil; t = t.next {
		if t.request.onceCall() != nil {
			l.waiters.remove(t)
			l.waiters.pushFront(t)
			return true
		}
	}
	return false
}

// reopenWindows makes each call whose window was not stored in the last view open it again.
func (o *onceLocks) reopenWindows() {
	for _, l := range o.table.all {
		if c := l.openingCall(); c != nil {
			o.mark("locks: a view ends before a window is stored")
			c.fence = 0
		}
	}
}

func (o *onceLocks) confirm(c *onceCall) {
	c.confirmed = true
	o.store.Confirm(c.Name, c.Caller)
}

// receive passes a message to the store, and wakes the waiting calls if that makes the store ready.
func (o *onceLocks) receive(from int, msg windows.Message) error {
	wasReady := o.store.Ready()
	err := o.store.Receive(from, msg)
	if o.store.Ready() && !wasReady {
		o.table.markAllDirty()
	}
	return err
}

// hasHolder reports whether a request of this node has a key. A lost hold keeps out only local callers, so it counts only
// if the asker is local.
func (o *onceLocks) hasHolder(key string, localAsker bool) bool {
	l := o.table.find(key)
	if l == nil {
		return false
	}
	for t := l.holders.first; t != nil; t = t.next {
		c := t.request.onceCall()
		onlyAsking := c != nil && !c.confirmed
		if !onlyAsking && !t.request.reserved && (localAsker || t.state == admitted) {
			return true
		}
	}
	return false
}

func (o *onceLocks) onProbe(from int, probe HolderProbe) {
	if o.hasHolder(probe.Key, false) {
		o.sendIfSpare(from, HolderFound(probe))
	}
}

// onHolderFound refuses the call that sent the probe and the calls before it. The name had a holder while they waited.
func (o *onceLocks) onHolderFound(found HolderFound) {
	l := o.table.find(found.Key)
	if l == nil {
		return
	}
	// The ids rise along the queue, except that its first ticket may have been promoted.
	for t := l.waiters.first; t != nil && (t.id <= found.Ticket || t == l.waiters.first); {
		next, c := t.next, t.request.onceCall()
		if c != nil && t.id <= found.Ticket && !o.store.Owns(c.Call) {
			o.mark("locks: a holder elsewhere refuses a call with a window")
			o.waits.fail(t.request, Refused)
		}
		t = next
	}
}
