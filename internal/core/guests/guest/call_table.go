package guest

import (
	"container/list"
	"errors"
	"fmt"
	"iter"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/guests/internal/lists"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
)

// A callTable has the program's calls, from when they are made until they fail or are released. It makes each change of
// state that a caller sees, and keeps the meter, the nameIndex and the withdrawalLog in step.
//
// Every waiting call is either assigned to a session or in the backlog. Every valid hold is assigned.
type callTable struct {
	*env
	order     list.List // order has every call, oldest first.
	byRequest map[*locks.Request]*call
	byQuery   map[*locks.Query]*call
	timers    timers.Queue

	backlog     backlog
	names       nameIndex
	withdrawals withdrawalLog
	losses      []unreportedLoss
}

func newCallTable(e *env) *callTable {
	return &callTable{
		env: e, byRequest: map[*locks.Request]*call{}, byQuery: map[*locks.Query]*call{}, names: nameIndex{},
		backlog: backlog{deferred: map[string]map[*call]struct{}{}},
	}
}

func (t *callTable) check() error {
	var held, waiting int
	for c := range t.all() {
		switch {
		case c.held() && (c.session == nil || !c.session.leased()):
			return fmt.Errorf("%q is held without a guest lease", c.spec.Name)
		case c.held():
			held++
		case c.waiting() && c.session == nil && !t.backlog.has(c):
			return fmt.Errorf("the wait for %q has been forgotten", c.spec.Name)
		case c.waiting() && c.request != nil:
			waiting++
		}
	}
	if held != t.meter.Held || waiting != t.meter.Waiting || t.order.Len() != len(t.byRequest)+len(t.byQuery) {
		return errors.New("the calls are miscounted")
	}
	return nil
}

// all yields the calls, oldest first. The loop may end the current one.
func (t *callTable) all() iter.Seq[*call] { return lists.Values[*call](&t.order) }

// addRequest adds a waiting call for a lock.
func (t *callTable) addRequest(r *locks.Request, spec locks.Spec) *call {
	c := &call{request: r, spec: spec, outer: t.byRequest[spec.Within], since: t.now - spec.Elapsed, expires: wire.Never}
	c.spec.Within = nil
	if spec.Names != nil {
		c.spec.Name = spec.Names[0]
	}
	t.byRequest[r], c.entry = c, t.order.PushBack(c)
	t.backlog.add(c)
	t.meter.Begin()
	c.publish()
	return c
}

// addQuery adds a call for a guests.Inspect or a guests.Watch.
func (t *callTable) addQuery(q *locks.Query, op guests.Op) *call {
	c := &call{query: q, queryOp: op}
	t.byQuery[q], c.entry = c, t.order.PushBack(c)
	t.backlog.add(c)
	return c
}

// requeue takes a waiting call out of its session, so that it is made again.
func (t *callTable) requeue(c *call) {
	c.unassign()
	c.state.Wanted = false
	t.backlog.add(c)
}

// dispatch assigns the unassigned calls to current, which may be nil, or fails those that cannot succeed. Denial is why
// no member will serve this guest, or "".
func (t *callTable) dispatch(current *session, denial string) {
	if denial != "" {
		t.backlog.resumeAll()
	} else if current != nil {
		t.backlog.resume(anyHost)
	}
	for _, c := range t.backlog.takeDue() {
		if c.over() {
			continue
		}
		blocked := t.names.blocks(c)
		switch name, reenters := c.reentersLostHold(); {
		case blocked && c.spec.Try:
			t.fail(c, locks.Snapshot{State: locks.Refused, Awaited: t.names.blockedName(c)})
		case reenters:
			t.fail(c, locks.Snapshot{State: locks.Deadlock, Awaited: name, Cycle: []locks.Link{{Keeps: name, Wants: name}}})
		case denial != "":
			t.fail(c, locks.Snapshot{State: locks.Denied, Why: denial})
		case !blocked && c.outerSession() != nil: // Only the host of the outer hold can detect a deadlock through it (G3).
			c.outerSession().assign(c)
		case !blocked && current != nil:
			current.assign(c)
		default:
			t.backlog.deferFor(t.names.blockedName(c), c)
		}
	}
}

// setTimer has run called at the given time, in place of the call's previous timer.
func (t *callTable) setTimer(c *call, at wire.Time, run func()) {
	t.timers.Stop(c.timer)
	c.timer = t.timers.Start(at, run)
}

// grant turns a wait into a hold.
func (t *callTable) grant(c *call, fence int64) {
	t.timers.Stop(c.timer)
	t.meter.Grant(t.now - c.since)
	c.state.State, c.state.Fence, c.since = locks.Held, fence, t.now
	t.names.add(c)
	c.publish()
}

// fail ends a wait without a grant, or a query without a result.
func (t *callTable) fail(c *call, state locks.Snapshot) {
	if c.query != nil {
		t.answer(c, &locks.Report{Alone: true, Denial: state.Why})
		return
	}
	t.meter.Fail(state.State)
	if c.mayHaveWindow(state.State) {
		t.withdrawals.append(guests.Withdrawal{Name: c.spec.Name, Caller: c.spec.Caller, Window: c.spec.Window})
	}
	c.state = state
	c.publish()
	t.remove(c)
}

// answer ends a query with a result.
func (t *callTable) answer(c *call, report *locks.Report) {
	t.remove(c)
	c.query.Answer(report)
}

// expireAt ends a hold at the given time, or at the end of Close if that is earlier. It replaces any earlier limit.
func (t *callTable) expireAt(c *call, at wire.Time) {
	why := locks.Expired
	if at >= t.closeBy {
		at, why = t.closeBy, locks.CloseTimedOut
	}
	c.expires = at
	t.setTimer(c, at, func() { t.endHold(c, why, wire.Expired) })
	t.timers.Fire(t.now)
}

// endHold tells a holder that its hold is over. The holder may need time to stop, so the host is told only when the
// holder releases it. A hold that has reached its own limit has had that time, and is released at the host at once.
func (t *callTable) endHold(c *call, why locks.State, reason wire.LossReason) {
	if c.state.Reason = reason; reason != wire.Evicted {
		t.noteLoss(c)
	}
	t.meter.End(c.spec.Name, why, reason, t.now-c.since)
	t.timers.Stop(c.timer)
	t.names.remove(c)
	if c.state.State = why; c.lost() {
		t.names.add(c)
		for _, name := range c.lockNames() { // A deferred wait within the hold may have become a deadlock.
			t.backlog.resume(name)
		}
	}
	c.publish()
	if why == locks.Expired || why == locks.CloseTimedOut {
		c.unassign()
	}
}

// release ends a call for a lock at its caller's wish, whether it waits, holds or has lost its hold.
func (t *callTable) release(c *call) {
	switch {
	case c.waiting():
		t.fail(c, locks.Snapshot{State: locks.Released, Awaited: c.state.Awaited})
		return
	case c.held():
		t.meter.End(c.spec.Name, locks.Released, wire.NotLost, t.now-c.since)
	}
	if t.names.remove(c); c.lost() {
		t.unblock(c)
	}
	c.state.State = locks.Released
	c.publish()
	t.remove(c)
}

// unblock resumes the calls that a lost hold has kept out, once the hold has left the nameIndex. Of several lost readers, only
// the last to leave lets a call in.
func (t *callTable) unblock(lost *call) {
	for _, name := range lost.lockNames() {
		if !lost.spec.Shared || t.names[name].lostReaders == 0 {
			t.backlog.resume(name)
		}
	}
}

// remove forgets a call, and releases it at its host.
func (t *callTable) remove(c *call) {
	c.unassign()
	t.timers.Stop(c.timer)
	t.backlog.forget(c)
	t.order.Remove(c.entry)
	c.entry = nil
	delete(t.byRequest, c.request)
	delete(t.byQuery, c.query)
}
