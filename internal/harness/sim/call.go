package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// A call is one use of a lock by the program in a process: a wait, and perhaps a hold.
type call struct {
	locks.Request
	locks.Spec
	p       *process
	holdFor time.Duration // holdFor is how long the call holds. With wire.Never it holds until the workload stops.
	then    func()        // then runs once the call is over.
	inner   *call         // inner is the call that is nested in this one's hold, if any.
	served  *servedCall   // served is nil unless a gateway makes the call for a client.
	seen    locks.State
	done    bool

	began, granted time.Duration
	origin
	certain   wire.Time     // certain is, in a guest, the time until which the hold was valid before the current step.
	told      time.Duration // told is when the call learned that its hold had ended.
	actsUntil wire.Time     // actsUntil is the time, by its process's clock, until which the holder may act without checking.
	noticed   wire.Time     // noticed is the time, by the same clock, until which the names of an evicted hold stay taken.
	evicted   bool
	cut       bool    // cut says that an operator has ended the call's window, if it has one.
	overtaken bool    // overtaken says that another call has since been granted one of its names.
	passedBy  []*call // passedBy has, for each node, the first call that was served while this one waited.
}

// An origin is the member that made a grant, and its standing then.
type origin struct {
	grantor         *process
	tenure, cluster uint64
	view            *wire.View
}

// begin makes a call. Its process must be running.
func (p *process) begin(spec locks.Spec, holdFor time.Duration) *call {
	c := p.newCall(spec, holdFor)
	c.acquire()
	return c
}

func (p *process) newCall(spec locks.Spec, holdFor time.Duration) *call {
	return &call{Spec: spec, p: p, holdFor: holdFor, began: p.w.now}
}

func (c *call) acquire() {
	p := c.p
	c.Observer = c
	p.calls = append(p.calls, c)
	if c.Window > 0 {
		p.w.once.begin(c)
	}
	if p.w.Log != nil {
		p.w.logf(p.node, "asks for %v", c)
	}
	p.stepLocks(func() { p.locker.Acquire(&c.Request, c.Spec) })
}

// Changed is called from inside the lock machine. So the program's reaction is scheduled, and does not run at once.
func (c *call) Changed() {
	p, w, state := c.p, c.p.w, c.State()
	if state == c.seen {
		return
	}
	c.seen = state
	if w.Log != nil {
		w.logf(p.node, "%s %v, fence %d", stateNames[state], c, c.Fence())
	}
	if c.Window > 0 {
		w.once.ended(c)
	}
	if c.served != nil {
		c.served.changed()
	}
	switch {
	case state == locks.Held:
		c.granted, c.origin = w.now, p.originOf(c)
		w.holds.granted(c)
		p.later(0, c.use)
	case state.Ended():
		w.holds.ended(c)
		p.later(w.upTo(pick(w.rand, 0, w.latency, w.lease)), c.end)
	case state == locks.Deadlock && !w.anyOrder:
		w.fail("deadlock", "%s was told that %v waits in a cycle, but all nest in one order", p.name, c)
	case state == locks.Denied && c.Window > 0:
		w.once.denied(c)
		p.later(0, c.end)
	case state == locks.Denied:
		w.fail("progress", "%s was denied %v: %s", p.name, c, c.Snapshot().Why)
	case state != locks.Released:
		p.later(0, c.end)
	}
}

var stateNames = map[locks.State]string{
	locks.Held: "holds", locks.Lost: "has lost", locks.Expired: "has used up", locks.Evicted: "is evicted from",
	locks.Released: "lets go of", locks.Refused: "is refused", locks.NoQuorum: "finds no quorum for",
	locks.Deadlock: "is deadlocked on", locks.Aborted: "stops waiting for",
	locks.CloseTimedOut: "has outstayed", locks.HostClosed: "is dismissed from",
}

// end unlocks, or gives up waiting.
func (c *call) end() {
	p := c.p
	if c.done || c.served != nil && !c.served.released {
		return
	}
	if c.inner != nil && !c.inner.done { // The inner function returns first.
		c.inner.end()
		return
	}
	c.done = true
	p.calls = slices.DeleteFunc(p.calls, func(other *call) bool { return other == c })
	p.stepLocks(func() {
		p.w.holds.releasing(c)
		p.locker.Release(&c.Request)
	})
	if c.then != nil {
		c.then()
	}
}

// valid reports what Hold.Err would, at this instant, even in a process that is paused.
func (c *call) valid() bool {
	p := c.p
	if p.guest != nil {
		return !p.dead && p.clock() < p.guest.Certain(&c.Request)
	}
	return !p.dead && p.clock() < c.Certain(p.standing)
}

func (c *call) names() []string {
	if c.Names != nil {
		return c.Names
	}
	return []string{c.Spec.Name}
}

func (c *call) String() string {
	text := fmt.Sprint(c.names())
	switch {
	case c.Limit > 0:
		text = fmt.Sprintf("one of %d at %s", c.Limit, c.Spec.Name)
	case c.Shared:
		text = c.Spec.Name + " to read"
	}
	if c.Try {
		text += " if free"
	}
	return text
}
