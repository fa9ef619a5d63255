package locks

import (
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/agenda"
	"github.com/peerlock/peerlock/internal/core/windows"
)

// A request with a window tries the lock of its name. Once it has that, it has the records judge it, opens its
// window, and is granted when most members have stored the record. See package windows.
//
// A try also fails against a rival that is merely asking, and that rival may give up. So a failed try does not end
// the request. It stays in its queue, asks the members whether the name has a holder, and tries again after a pause.
// It is refused only by a holder or by a window.

// onceState is the state of a request with a window.
type onceState struct {
	windows.Call
	fence    int64 // The fence of the window that it last opened.
	recorded bool  // Some member may have a record of the call.
	taken    bool  // The caller is known to have its grant.

	paused bool          // Its try has failed, and it makes no other until the timer has run.
	pause  time.Duration // The length of the latest pause.
	timer  *agenda.Timer // Nil unless it runs.
}

var (
	whyRevoked = "an operator evicted its window before it was granted"
	whyTooOld  = fmt.Sprintf("the call has waited for over %d leases, so it is no longer known whether it was made within a window; "+
		"the job may not have run", windows.RetentionLeases)
	whyFull = fmt.Sprintf("the cluster has its limit of %d windows of Once, counting those that ended in the last %d leases; "+
		"use shorter windows or fewer names", windows.MaxRecords, windows.RetentionLeases)
)

// once returns the state of a request with a window, or nil for any other.
func (r *Request) once() *onceState {
	if r.more == nil {
		return nil
	}
	return r.more.once
}

func (m *Machine) newOnce(spec *Spec) *onceState {
	latest := m.now - spec.Elapsed
	return &onceState{
		Call:     windows.Call{Name: lockKey(spec.Name), Caller: spec.Caller, Earliest: latest - spec.Uncertainty, Latest: latest, Length: spec.Window},
		recorded: spec.Again,
	}
}

// inDoubt reports whether rivals may be refused on account of a request that has not been granted. It then waits
// for a quorum, since nobody else will run its job.
func (m *Machine) inDoubt(r *Request) bool {
	o := r.once()
	return o != nil && o.recorded && m.now < o.Latest+o.Length
}

// beginOnce queues a request with a window, for the first time or after it has lost the lock.
func (m *Machine) beginOnce(r *Request) {
	o := r.once()
	behind := m.busy(o.Name)
	o.paused = false
	m.enqueue(&r.ticket, r, o.Name, algo.Exclusive, true)
	if behind {
		m.seekHolder(r)
	}
}

// seekHolder refuses a request that cannot have the lock now, if a window or a holder is the reason.
func (m *Machine) seekHolder(r *Request) {
	o := r.once()
	if m.windowTaken(o) || m.hasHolder(o.Name, true) && !m.windows.Owns(o.Call) {
		m.fail(r, Refused)
		return
	}
	for member := range m.peers().All() {
		if m.links.SpareCapacity(member) > 0 {
			m.sendHolderMessage(member, askHolder, o.Name, r.ticket.id)
		}
	}
	m.pauseOnce(r)
}

// pauseOnce comes back to a request after a pause, to let it try again or to seek the holder again.
func (m *Machine) pauseOnce(r *Request) {
	o := r.once()
	o.pause = min(max(2*o.pause, m.Lease()/100), m.Lease()/8)
	m.timers.Stop(o.timer)
	o.timer = m.timers.Start(m.now+o.pause, func() {
		l := r.ticket.lock
		o.paused, o.timer = false, nil
		if r.ticket.place == waiting && l.waiters.first != &r.ticket {
			m.seekHolder(r)
		}
		m.touch(l)
	})
}

// hasHolder reports whether a caller of this node has a name. A hold that is lost keeps out only local callers.
func (m *Machine) hasHolder(key string, local bool) bool {
	l := m.table.find(key)
	if l == nil {
		return false
	}
	for t := l.holders.first; t != nil; t = t.next {
		r := t.request
		asking := r.once() != nil && !r.once().taken
		if !asking && !r.lingers() && (local || t.place == holding) {
			return true
		}
	}
	return false
}

func (m *Machine) onAskHolder(from int, key string, ticket uint64) {
	if m.hasHolder(key, false) && m.links.SpareCapacity(from) > 0 {
		m.sendHolderMessage(from, isHeld, key, ticket)
	}
}

// onIsHeld refuses the request that asked, and those that came before it: the name had a holder while they waited.
func (m *Machine) onIsHeld(key string, ticket uint64) {
	l := m.table.find(key)
	if l == nil {
		return
	}
	for t := l.waiters.first; t != nil; {
		next, o := t.next, t.request.once()
		if o != nil && t.id <= ticket && !m.windows.Owns(o.Call) {
			m.cfg.Marks.Hit("locks: a holder elsewhere refuses a call with a window")
			m.fail(t.request, Refused)
		}
		t = next
	}
}

// windowTaken reports whether a request can be refused without taking the lock.
func (m *Machine) windowTaken(o *onceState) bool {
	return m.leased && m.windows.Ready() && m.windows.Judge(o.Call) == windows.Taken
}

// judge takes on a request with a window that has come to have the lock.
func (m *Machine) judge(r *Request) {
	o := r.once()
	switch m.windows.Judge(o.Call) {
	case windows.Free:
		o.fence, o.recorded = m.view.Base+int64(m.clock.Tick()), true
		label := r.label()
		m.windows.Open(o.Call, o.fence, windows.Owner{Node: m.view.Members[m.self].Name, Guest: label.guest, Note: label.note})
	case windows.Proposed:
		m.cfg.Marks.Hit("locks: a window that is not confirmed refuses a call")
		m.windows.Presume(o.Name)
		m.fail(r, Refused)
	case windows.Taken:
		m.fail(r, Refused)
	case windows.Revoked:
		m.deny(r, whyRevoked)
	case windows.TooOld:
		m.deny(r, whyTooOld)
	case windows.Full:
		m.deny(r, whyFull)
	}
}

func (m *Machine) deny(r *Request, why string) {
	r.more.why = why
	m.fail(r, Denied)
}

// moveOnce takes one step at a lock that only a window calls for, and reports whether there was one to take.
func (m *Machine) moveOnce(l *lock) bool {
	if t := l.holders.first; t != nil && t.request.opening() {
		return m.commit(t.request)
	}
	head := l.waiters.first
	switch {
	case head == nil:
		return false
	case head.request.once() != nil:
		o := head.request.once()
		if l.holders.first != nil && o.timer == nil {
			m.seekHolder(head.request)
			return true
		}
		if !m.windowTaken(o) {
			return false
		}
	case !m.windows.Reserved(l.key):
		return false
	case !head.try:
		return l.claim == algo.None && l.promoteOnce()
	}
	m.fail(head.request, Refused)
	return true
}

// opening reports whether a request waits until its window is stored.
func (r *Request) opening() bool {
	return r.once() != nil && r.State() == Waiting && r.ticket.place == holding
}

// commit grants a request whose window is stored, or judges it again if that window is no longer its latest word. It
// reports whether it did either. The request keeps the lock meanwhile, or a rival would be refused on its account.
func (m *Machine) commit(r *Request) bool {
	committed, current := m.windows.Committed(r.once().Name, r.once().fence)
	switch {
	case !m.CanGrant():
		return false
	case committed:
		m.grant(r)
		if r.guest() == nil {
			m.confirm(r)
		}
	case !current && m.windows.Ready():
		m.judge(r)
	default:
		return false
	}
	return true
}

// reopenWindows makes the requests whose windows were not stored in the last view open them again.
func (m *Machine) reopenWindows() {
	for _, l := range m.table.all {
		if t := l.holders.first; t != nil && t.request.opening() {
			m.cfg.Marks.Hit("locks: a view ends before a window is stored")
			t.request.once().fence = 0
		}
	}
}

// promoteOnce moves the first request with a window ahead of the waiters, which wait for a window to end. It
// reports whether there was one.
func (l *lock) promoteOnce() bool {
	for t := l.waiters.first; t != nil; t = t.next {
		if t.request.once() != nil {
			l.waiters.remove(t)
			l.waiters.pushFront(t)
			return true
		}
	}
	return false
}

// windowKeepsOut reports whether the head of a queue may not have the lock yet, for the sake of a window.
func (m *Machine) windowKeepsOut(head *ticket) bool {
	if o := head.request.once(); o != nil {
		return o.paused || !m.windows.Ready()
	}
	return m.windows.Reserved(head.lock.key)
}

// Confirm records that a guest has the grant of a request. It does nothing unless the request has a window.
func (m *Machine) ConfirmWindow(r *Request) {
	if r.once() != nil && r.fence != 0 {
		m.confirm(r)
		m.settle()
	}
}

func (m *Machine) confirm(r *Request) {
	r.once().taken = true
	m.windows.Confirm(r.once().Name, r.once().Caller)
}

// Withdraw cancels the window of a guest's call, which has ended without a grant. Only the guest can know that.
func (m *Machine) WithdrawWindow(name string, caller uint64, window time.Duration) {
	m.windows.Withdraw(lockKey(name), caller, window)
	m.settle()
}

// giveUp withdraws the window of a request that fails, if the request is this process's own.
func (m *Machine) giveUp(r *Request) {
	if o := r.once(); o != nil && o.recorded && r.guest() == nil {
		m.windows.Withdraw(o.Name, o.Caller, o.Length)
	}
}

// Window returns this node's record of the latest window of a name. It is for checkers.
func (m *Machine) Window(name string) (windows.Record, bool) { return m.windows.Find(lockKey(name)) }
