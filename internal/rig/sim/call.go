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
	p     *process
	stay  time.Duration // How long it holds, or wire.Never to hold until the work stops.
	then  func()        // Runs once it is over.
	inner *call         // The call nested in its hold, if any.
	seen  locks.State
	done  bool

	began, granted time.Duration
	origin
	certain   wire.Time     // In a guest, how long it was certain before the current step.
	told      time.Duration // When it learnt that it had lost its hold.
	promised  wire.Time     // Until then, by its process's clock, it may act without asking.
	noticed   wire.Time     // If it was evicted, its names stay taken at least until then, by the same clock.
	evicted   bool
	cut       bool    // An operator has ended its window, if it has one.
	overtaken bool    // Somebody else has been granted one of its names since.
	passedBy  []*call // By node, the first to be served while this call waited.
}

// An origin is the member that made a grant, and its standing then.
type origin struct {
	keeper        *process
	term, cluster uint64
	view          *wire.View
}

// begin makes a call. Its process must be running.
func (p *process) begin(spec locks.Spec, stay time.Duration) *call {
	c := &call{Spec: spec, p: p, stay: stay, began: p.w.now}
	c.Observer = c
	p.calls = append(p.calls, c)
	if c.Window > 0 {
		p.w.once.begin(c)
	}
	if p.w.Log != nil {
		p.w.logf(p.node, "asks for %v", c)
	}
	p.stepLocks(func() { p.locker.Acquire(&c.Request, c.Spec) })
	return c
}

// Changed is called from inside the lock machine, so whatever the program does about it comes later.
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
	switch {
	case state == locks.Held:
		c.granted, c.origin = w.now, p.originOf(c)
		w.holds.granted(c)
		p.later(0, c.use)
	case state.Ended():
		w.holds.ended(c)
		p.later(w.upTo(pick(w.rand, 0, w.latency, w.lease)), c.end)
	case state == locks.Deadlock && !w.reckless:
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
	if c.done {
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
	switch {
	case c.Limit > 0:
		return fmt.Sprintf("one of %d at %s", c.Limit, c.Spec.Name)
	case c.Shared:
		return c.Spec.Name + " to read"
	case c.Try:
		return c.Spec.Name + " if free"
	}
	return fmt.Sprint(c.names())
}
