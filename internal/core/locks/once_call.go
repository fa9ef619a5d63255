package locks

import (
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/core/windows"
)

// denials explains each verdict that fails a call although nobody else need have been granted its window.
var denials = map[windows.Verdict]string{
	windows.Revoked: "an operator evicted its window before it was granted",
	windows.TooOld: fmt.Sprintf("the call has waited for over %d leases, so it is no longer known whether it was made within a window; "+
		"the job may not have run", windows.RetentionLeases),
	windows.Full: fmt.Sprintf("the cluster has its limit of %d windows of Once, counting those that ended in the last %d leases; "+
		"use shorter windows or fewer names", windows.MaxRecords, windows.RetentionLeases),
}

// A onceCall is a request with a window. It tries the lock of its name. When it has the lock, it asks the records for a
// verdict, opens its window, and is granted once most members have stored the record. Package windows states the rules.
//
// A try also fails against a rival that is only asking, and that rival may give up. So a failed try does not end the request.
// The request stays in its queue, asks the members whether the name has a holder, and tries again after a pause.
//
// Its invariant is that only a holder or a window refuses it.
type onceCall struct {
	kindBase
	windows.Call
	locks   *onceLocks
	request *Request

	fence     int64 // fence is that of the window which the call has opened in this view, or zero.
	recorded  bool  // recorded is true if some member may have a record of the call.
	confirmed bool  // confirmed is true once the caller is known to have its grant.

	paused bool          // paused is true if a try has failed, and the next must wait for the timer.
	pause  time.Duration // pause is the length of the latest pause.
	timer  *timers.Timer // timer is nil unless it runs.
}

func newOnceCall(o *onceLocks, r *Request, spec *Spec) *onceCall {
	latest := o.now - spec.Elapsed
	r.since = latest - spec.Uncertainty
	return &onceCall{
		Call:  windows.Call{Name: lockKey(spec.Name), Caller: spec.Caller, Earliest: r.since, Latest: latest, Length: spec.Window},
		locks: o, request: r, recorded: spec.Again,
	}
}

// onceCall returns the state of a request with a window, or nil for any other request.
func (r *Request) onceCall() *onceCall {
	switch k := r.kind.(type) {
	case *onceCall:
		return k
	case *inheritedHold:
		return k.once
	}
	return nil
}

func (c *onceCall) start() {
	tb, r := c.locks.table, c.request
	behind := tb.busy(c.Name)
	c.paused = false
	tb.enqueue(&r.ticket, r, c.Name, algo.Exclusive, true)
	if behind {
		c.seekHolder()
	}
}

func (c *onceCall) admitted(*ticket) { c.judge() }

func (c *onceCall) refused(*ticket) {
	c.paused = true
	c.seekHolder()
}

// failed withdraws the window of this program's call. For a guest's call, only the guest can do that.
func (c *onceCall) failed() {
	c.locks.timers.Stop(c.timer)
	if c.recorded && c.request.guest() == nil {
		c.locks.store.Withdraw(c.Name, c.Caller, c.Length)
	}
}

// inDoubt reports whether rivals may be refused because of this call, although it has not been granted. The call then waits
// for a quorum, since nobody else will run its job.
func (c *onceCall) inDoubt() bool { return c.recorded && c.locks.now < c.Latest+c.Length }

// opening reports whether the call has the lock and waits for its window to be stored.
func (c *onceCall) opening() bool {
	return c.request.State() == Waiting && c.request.ticket.state == admitted
}

// windowTaken reports whether the call can be refused without taking the lock.
func (c *onceCall) windowTaken() bool {
	o := c.locks
	return o.leased && o.store.Ready() && o.store.Judge(c.Call) == windows.Taken
}

// seekHolder is for a call that cannot have the lock now. It refuses the call if a window or a local holder is the reason.
// Otherwise it asks the other members for a holder.
func (c *onceCall) seekHolder() {
	o := c.locks
	if c.windowTaken() || o.hasHolder(c.Name, true) && !o.store.Owns(c.Call) {
		o.waits.fail(c.request, Refused)
		return
	}
	for member := range o.peers().All() {
		o.sendIfSpare(member, HolderProbe{Key: c.Name, Ticket: c.request.ticket.id})
	}
	c.retryLater()
}

// retryLater lets the call try again after a pause. If it is not first in its queue by then, it seeks the holder again.
func (c *onceCall) retryLater() {
	o, t := c.locks, &c.request.ticket
	c.pause = min(max(2*c.pause, o.lease()/100), o.lease()/8)
	o.timers.Stop(c.timer)
	c.timer = o.timers.Start(o.now+c.pause, func() {
		l := t.lock
		c.paused, c.timer = false, nil
		if t.state == queued && l.waiters.first != t {
			c.seekHolder()
		}
		o.table.markDirty(l)
	})
}

// judge opens the window of a call that has the lock, or fails the call.
func (c *onceCall) judge() {
	o, r := c.locks, c.request
	switch verdict := o.store.Judge(c.Call); verdict {
	case windows.Free:
		c.fence, c.recorded = o.nextFence(), true
		o.store.Open(c.Call, c.fence, windows.Owner{Node: o.memberName(o.self), Guest: r.guestName(), Note: r.note()})
	case windows.Proposed:
		o.mark("locks: a window that is not confirmed refuses a call")
		o.store.ConfirmProposed(c.Name)
		o.waits.fail(r, Refused)
	case windows.Taken:
		o.waits.fail(r, Refused)
	default:
		r.outcome = &outcome{why: denials[verdict]}
		o.waits.fail(r, Denied)
	}
}

// commit grants a call whose window is stored, or judges it again if that window has been replaced. It reports whether it
// did either. The call keeps the lock meanwhile, or a rival would be refused because of it.
func (c *onceCall) commit() bool {
	o := c.locks
	committed, current := o.store.Committed(c.Name, c.fence)
	switch {
	case !o.guard.canGrant():
		return false
	case committed:
		o.timers.Stop(c.timer)
		o.waits.grant(c.request, c.fence)
		if c.request.guest() == nil {
			o.confirm(c)
		}
	case !current && o.store.Ready():
		c.judge()
	default:
		return false
	}
	return true
}

func (c *onceCall) awaitedTicket() *ticket { return &c.request.ticket }
