package guest

import (
	"container/list"
	"slices"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
)

// A call is one wait, hold or query of the program. Exactly one of request and query is set.
//
// A waiting call is assigned to at most one session, and may move to another. A hold stays in the session that granted
// it. A query counts as waiting until it ends.
type call struct {
	entry *list.Element  // entry is the call's place in callTable.order. It is nil once the call is over.
	state locks.Snapshot // state is what the caller sees.
	since wire.Time      // since is when the call began to wait, and later when it began to hold.
	timer *timers.Timer

	query   *locks.Query
	queryOp guests.Op // queryOp is a guests.Inspect or a guests.Watch.

	request *locks.Request
	spec    locks.Spec
	outer   *call     // outer is the hold within which the call was made, or nil.
	expires wire.Time // expires is the hold's own limit, or wire.Never.
	sent    bool      // sent is true if the call has a window, and has been sent to some host.

	assignment
	backlogEntry
}

// An assignment is a call's place in a session. It is zero while the call is unassigned.
type assignment struct {
	session   *session
	id        uint64
	granted   int64 // granted is the fence of a grant that has arrived and has not been delivered to the caller, or zero.
	delivered bool  // delivered is true once the caller has been given the hold.
}

func (c *call) waiting() bool { return c.state.State == locks.Waiting }
func (c *call) held() bool    { return c.state.State == locks.Held }
func (c *call) lost() bool    { return c.state.State == locks.Lost }
func (c *call) over() bool    { return c.entry == nil }

func (c *call) isWatch() bool {
	_, is := c.queryOp.(guests.Watch)
	return is
}

// publish shows the call's state to its caller.
func (c *call) publish() { c.request.Mirror(c.spec.Name, c.state) }

// size returns what the call counts towards guests.MaxBytes.
func (c *call) size() int {
	if c.query != nil {
		return c.queryOp.Size()
	}
	return guests.Acquire{Spec: c.spec}.Size()
}

// send returns the call as a message, and notes that it has been sent.
func (c *call) send(now wire.Time, hostClock clockSample) guests.Call {
	if c.query != nil {
		return guests.Call{ID: c.id, Op: c.queryOp}
	}
	op := guests.Acquire{Spec: c.spec}
	if c.outer != nil && c.outer.session == c.session {
		op.Outer = c.outer.id
	}
	if op.Window > 0 {
		c.spec.Again, c.sent = c.spec.Again || c.sent, true
		elapsed := now - c.since
		op.Again, op.Elapsed, op.Earliest = c.spec.Again, elapsed-maxDrift(elapsed), hostClock.earliest(c.since)
	}
	return guests.Call{ID: c.id, Op: op}
}

// inDoubt reports whether a call of Once may have opened a window that still stands. Other callers may be refused on its
// account, so it must not give up for lack of a host: nobody else would run its job (O5).
func (c *call) inDoubt(now wire.Time) bool {
	return (c.sent || c.spec.Again) && now < c.since+c.spec.Window
}

// mayHaveWindow reports whether a call that fails in the given state may have opened a window. A call that was sent
// once and refused has not.
func (c *call) mayHaveWindow(why locks.State) bool {
	return c.spec.Again || c.sent && why != locks.Refused
}

// outerSession returns the session of the valid hold within which the call was made, or nil.
func (c *call) outerSession() *session {
	if c.outer == nil || !c.outer.held() {
		return nil
	}
	return c.outer.session
}

// lockNames returns the names of the locks that the call takes. A semaphore and a query take none.
func (c *call) lockNames() []string {
	switch {
	case c.query != nil || c.spec.Limit > 0:
		return nil
	case c.spec.Names != nil:
		return c.spec.Names
	}
	return []string{c.spec.Name}
}

// reentersLostHold returns a name that the call needs, and that a lost hold around it keeps. That is a deadlock, which
// no host can see.
func (c *call) reentersLostHold() (name string, found bool) {
	for outer := c.outer; outer != nil && !outer.over(); outer = outer.outer {
		for _, name := range c.lockNames() {
			if outer.lost() && slices.Contains(outer.lockNames(), name) {
				return name, true
			}
		}
	}
	return "", false
}

// unassign takes the call out of its session, if it has one, and releases it at that session's host.
func (c *call) unassign() {
	if c.session != nil {
		c.session.remove(c)
	}
}
