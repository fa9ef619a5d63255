package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// lockNames has only a few names, so that calls collide. They are sorted, which is the order in which careful callers
// nest.
var lockNames = []string{"x", "y", "z"}

const (
	semaphore = "s"
	rollout   = "r"    // rollout is a semaphore whose limit is raised.
	tick      = "tick" // tick is the name for calls of Once.
	maxCalls  = 4      // maxCalls limits the calls that one process has in progress.
)

// A job makes the Spec of one kind of call.
type job func(w *world) locks.Spec

var jobs = []job{
	anyTry,
	func(w *world) locks.Spec { return locks.Spec{Name: w.anyName(), Try: true} },
	func(w *world) locks.Spec { return locks.Spec{Names: []string{w.anyName(), w.anyName(), w.anyName()}} },
	func(w *world) locks.Spec { return locks.Spec{Name: semaphore, Limit: pick(w.rand, 1, 2, 2, 2, 3)} },
	func(w *world) locks.Spec {
		if w.oneIn(2) { // Each window of this name is the first.
			return locks.Spec{Name: fmt.Sprint(tick, "/", int64(w.now/w.lease/4)), Try: true, Window: 8 * w.lease}
		}
		return locks.Spec{Name: tick, Try: true, Window: pick(w.rand, w.lease, w.lease/4, 4*w.latency)}
	},
}

func plainLock(w *world) locks.Spec { return locks.Spec{Name: w.anyName()} }

func readLock(w *world) locks.Spec { return locks.Spec{Name: w.anyName(), Shared: true} }

func (w *world) anyName() string { return lockNames[w.rand.IntN(w.names)] }

// startWorkload keeps the programs busy for the whole history. They make their calls in bursts, since only calls that
// are a few messages apart can race.
func (w *world) startWorkload() {
	w.burst()
	w.after(w.upTo(2*w.lease), w.startWorkload)
}

func (w *world) burst() {
	for _, n := range slices.Concat(w.nodes, w.guests) {
		if p := n.proc; p != nil && !w.oneIn(4) {
			p.work(1 + w.rand.IntN(2))
		}
	}
}

// work makes some calls, one after another.
func (p *process) work(count int) {
	w := p.w
	p.later(w.upTo(3*w.latency), func() {
		if w.idle || p.closing || len(p.calls) >= maxCalls {
			return
		}
		c := p.begin(pick(w.rand, w.mix...)(w), w.anyHoldTime())
		if w.oneIn(w.cancels) {
			p.later(w.upTo(pick(w.rand, 4*w.latency, w.lease)), func() {
				if c.State() == locks.Waiting {
					c.end()
				}
			})
		}
		if count > 1 {
			c.then = func() { p.work(count - 1) }
		}
	})
}

func (w *world) anyHoldTime() time.Duration {
	return w.upTo(pick(w.rand, 0, w.latency, w.latency, 4*w.latency, 4*w.latency, w.lease/2, w.longest))
}

// use is what the program does with a hold.
func (c *call) use() {
	p, w := c.p, c.p.w
	if c.State() != locks.Held || c.holdFor == wire.Never {
		return
	}
	if w.idle {
		p.later(min(c.holdFor, 10*w.latency), c.end)
		return
	}
	switch w.rand.IntN(16) {
	case 0:
		p.stepLocks(func() { p.locker.ExpireAt(&c.Request, p.clock()+w.upTo(c.holdFor)) })
	case 3:
		p.inspect(pick(w.rand, "", c.names()[0], w.anyName()))
	case 11:
		p.overview()
	case 10:
		p.watch(w.anyName())
	case 4, 5, 6, 7, 8, 9:
		if c.nest() {
			return
		}
	}
	p.later(c.holdFor, c.end)
}

// nest takes a second lock inside a hold, as one Do within another does, and reports whether it did.
func (c *call) nest() bool {
	p, w := c.p, c.p.w
	name := w.anyName()
	orderAllows := w.anyOrder || name > slices.Max(c.names())
	if !w.nesting || c.Limit > 0 || p.closing || !orderAllows {
		return false
	}
	c.inner = p.begin(locks.Spec{Name: name, Shared: !w.anyOrder && w.oneIn(4), Within: &c.Request}, w.anyHoldTime())
	c.inner.then = c.end
	return true
}

// drain stops the workload, and checks that every call on the given nodes ends and leaves nothing behind. Each of those
// nodes must then be able to take every name, and exactly one of several simultaneous tries must win.
func (w *world) drain(nodes algo.Set) {
	w.idle = true
	defer func() { w.idle = false }()
	w.logf(nil, "the work stops")
	w.killCutOffGuests(nodes)
	for _, n := range slices.Concat(w.nodes, w.guests) {
		if p := n.proc; p != nil {
			for _, c := range p.calls {
				if c.State() == locks.Held && c.inner == nil {
					p.later(w.upTo(w.latency), c.end)
				}
			}
		}
	}
	w.finish(nodes)
	for i := range nodes.All() {
		p := w.nodes[i].proc
		p.later(0, func() { p.begin(locks.Spec{Names: lockNames[:w.names]}, 0) })
	}
	w.finish(nodes)
	if w.oneIn(4) {
		w.raiseLimit(nodes)
	}
	if w.oneIn(4) {
		w.checkTries(nodes)
	}
	w.checkWatches(nodes)
	w.raceTries(nodes)
}

// finishingTime allows for dead connections, a name that is kept after its hold, and a chain of deadlocks. A guest whose dial
// was lost in a fault may also try every other address first, at nodes that have moved or cannot grant. Each takes up to 2 s.
func (w *world) finishingTime() time.Duration {
	limit := 8*w.lease + time.Duration(w.size)*time.Second
	if w.numGuests > 0 {
		return max(limit, time.Duration(w.size+1)*2*time.Second+w.lease)
	}
	return limit
}

// finish waits for the calls on the given nodes.
func (w *world) finish(nodes algo.Set) {
	w.run(w.latency)
	var stuck *call
	over := func() bool {
		for i := range nodes.All() {
			if calls := w.nodes[i].proc.calls; len(calls) > 0 {
				stuck = calls[0]
				return false
			}
		}
		for _, n := range w.guests {
			if n.proc != nil && len(n.proc.calls) > 0 {
				stuck = n.proc.calls[0]
				return false
			}
		}
		return true
	}
	if !w.runUntil(w.finishingTime(), over) {
		w.fail("progress", "%s still has the call for %v that it made at %v\n%s", stuck.p.name, stuck, stuck.began, w.statusReport())
	}
}

// raiseLimit checks that a waiter at a semaphore blocks no caller with a higher limit, and that only the slot for which
// it waits is marked as wanted.
func (w *world) raiseLimit(nodes algo.Set) {
	var calls []*call
	enter := func(limit int, until func(*call) bool) *call {
		p, i := w.nodes[pick(w.rand, slices.Collect(nodes.All())...)].proc, len(calls)
		p.later(0, func() { calls = append(calls, p.begin(locks.Spec{Name: rollout, Limit: limit}, wire.Never)) })
		if !w.runUntil(8*w.lease, func() bool { return len(calls) > i && until(calls[i]) }) {
			w.fail("semaphore", "call %d at %s, with a limit of %d, gets nowhere\n%s", i, rollout, limit, w.statusReport())
		}
		return calls[i]
	}
	granted := func(c *call) bool { return c.Fence() != 0 }
	first := enter(1, granted)
	second := enter(3, granted)
	early := first.Wanted()
	enter(1, func(*call) bool { return first.Wanted() || !first.valid() })
	enter(3, granted)
	if first.valid() && (early || second.Wanted()) {
		w.fail("semaphore", "a slot of %s is wanted, though nobody has waited for it", rollout)
	}
	for _, c := range calls {
		c.p.later(0, c.end)
	}
	w.finish(nodes)
}

func (w *world) raceTries(nodes algo.Set) {
	w.run(w.propagation())
	name, views := w.anyName(), w.views.count
	var tries []*call
	for i := range nodes.All() {
		if p := w.nodes[i].proc; i == nodes.First() || w.oneIn(2) {
			p.later(w.upTo(w.latency), func() { tries = append(tries, p.begin(locks.Spec{Name: name, Try: true}, wire.Never)) })
		}
	}
	w.run(w.latency)
	decided := w.runUntil(4*w.lease, func() bool {
		return !slices.ContainsFunc(tries, func(c *call) bool { return c.State() == locks.Waiting })
	})
	var winners, lapsed int // After a storm a winner's lease may lapse, and a second try may then win.
	for _, c := range tries {
		if c.State() == locks.Held {
			winners++
		} else if c.Fence() != 0 {
			lapsed++
		}
		c.p.later(0, c.end)
	}
	if !decided || (winners > 1 || winners+lapsed == 0) && w.views.count == views {
		w.fail("progress", "%d of %d tries for the free name %s won; all were answered: %v", winners, len(tries), name, decided)
	}
}

// propagation is long enough for a message to go twice round the ring.
func (w *world) propagation() time.Duration { return time.Duration(2*w.size+2) * w.latency }
