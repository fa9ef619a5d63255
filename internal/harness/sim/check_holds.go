package sim

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// A holdChecker checks exclusion, fencing, notice and fairness as a program sees them. A hold becomes valid only by a
// grant. So it is enough to check each grant, and that a hold which was overtaken never becomes valid again.
type holdChecker struct {
	byName map[domainName]*record
	grants int
	fair   bool // fair turns on the check of fairness. The view must be stable, and each node must have one caller.
}

type domainName struct {
	domain    uint64
	name      string
	semaphore bool // A semaphore is independent of the lock with the same name.
}

// A record is the history of one name.
type record struct {
	holds         []*call // holds has the calls that have not been released, or that still exclude others.
	written, used int64   // written is the highest fence of an exclusive grant, and used is the highest of any grant.
}

func (h *holdChecker) granted(c *call) {
	w := c.p.w
	h.grants++
	if !c.valid() && (c.p.guest != nil || c.p.clock() >= c.p.standing.Notice) {
		w.fail("exclusion", "%s was granted %v without a lease", c.p.name, c)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(c.names()))) {
		key := domainName{w.views.domain(c.cluster), name, c.Limit > 0}
		r := h.byName[key]
		if r == nil {
			r = &record{}
			h.byName[key] = r
		}
		r.holds = slices.DeleteFunc(r.holds, func(other *call) bool {
			return (other.p.dead || other.done) && !other.mayStillAct() && !other.mayReachClient()
		})
		r.checkFence(c)
		if c.Limit > 0 {
			r.checkLimit(c)
		} else {
			r.checkAlone(c)
		}
		if c.Window > 0 {
			w.once.granted(c)
			c.p.ran = c
		}
		r.holds = append(r.holds, c)
	}
	if h.fair {
		checkFair(c)
	}
}

func (r *record) checkFence(c *call) {
	floor := r.used
	if c.Shared {
		floor = r.written
	}
	if c.Fence() <= floor && (c.Limit == 0 || c.p.guest == nil) { // A guest may hear of its slot after a later one was granted.
		c.p.w.fail("fencing", "%s was granted %v with fence %d, after %d", c.p.name, c, c.Fence(), floor)
	}
	if r.used = max(r.used, c.Fence()); !c.Shared {
		r.written = c.Fence()
	}
}

func (r *record) checkAlone(c *call) {
	w := c.p.w
	for _, other := range r.holds {
		if c.Shared && other.Shared {
			if other.p != c.p && other.valid() {
				w.Marks.Hit("sim: readers on two nodes overlap")
			}
			continue
		}
		if other.valid() || other.mayStillAct() || other.usedByClient() {
			w.fail("exclusion", "%s was granted %v while %s holds %v", c.p.name, c, other.p.name, other)
		}
		if other.p == c.p && other.State() == locks.Lost && !other.evicted {
			w.fail("exclusion", "%s was granted %v before it unlocked %v, which it had lost", c.p.name, c, other)
		}
		other.overtaken = true
		other.checkWarned()
	}
}

// checkWarned checks that a holder whose name has gone to another was told in time, unless it was paused.
func (c *call) checkWarned() {
	p, w := c.p, c.p.w
	warning := w.shortest / 10 * 98 / 100 // This is the notice period, by a clock that may be fast.
	state := c.State()
	switch {
	case state != locks.Held && (state != locks.Lost || c.told+warning <= w.now):
	case p.dead, p.closing: // Close has cancelled its contexts already.
	case w.now-warning <= p.alert:
		w.Marks.Hit("sim: a paused holder is overtaken")
	default:
		w.fail("notice", "%s was not told in time that it had lost %v", p.name, c)
	}
}

func (r *record) checkLimit(c *call) {
	inside, limit := 1, c.Limit
	for _, other := range r.holds {
		if other.valid() || other.usedByClient() {
			inside, limit = inside+1, max(limit, other.Limit)
		}
	}
	if inside > limit {
		c.p.w.fail("exclusion", "%s was granted %v, which makes %d inside", c.p.name, c, inside)
	}
	if inside > 1 && inside == limit {
		c.p.w.Marks.Hit("sim: a semaphore is full")
	}
}

// maxYield is how long a caller may yield to other nodes before its own node sends a request.
const maxYield = time.Millisecond

// checkFair checks that once a wait is known everywhere, no other node is served twice before it. On the ring, a reader
// may read again until the token reaches the writer.
func checkFair(served *call) {
	w := served.p.w
	for _, n := range w.nodes {
		for _, c := range n.proc.calls {
			if c.State() != locks.Waiting || c.Shared && served.Shared || w.now < c.began+maxYield+w.propagation() {
				continue
			}
			if c.passedBy == nil {
				c.passedBy = make([]*call, w.size)
			}
			first := c.passedBy[served.p.id]
			if first == nil {
				c.passedBy[served.p.id] = served
			} else if !first.Shared || !served.Shared || w.algorithm != wire.TokenRing || w.now > first.granted+w.propagation() {
				w.fail("fairness", "%s was served twice while %s waited for %v", served.p.name, n.name, c)
			}
		}
	}
}

// ended records a hold that has ended before it was released.
func (h *holdChecker) ended(c *call) {
	p := c.p
	c.told = p.w.now
	if p.guest != nil {
		c.endedInGuest()
		return
	}
	if c.State() == locks.Lost && p.standing.Tenure == c.tenure && p.clock() < p.standing.Notice {
		p.w.fail("progress", "%s lost %v, though its lease never lapsed", p.name, c)
	}
}

// releasing records a call that is about to end.
func (h *holdChecker) releasing(c *call) {
	if c.p.guest != nil {
		c.actsUntil = 0 // The holder has stopped acting.
	}
	if c.overtaken && c.State() == locks.Held {
		c.p.w.fail("exclusion", "%s holds %v again, after another was granted it", c.p.name, c)
	}
}

// mayStillAct reports whether a holder that could not be told of the end may still be acting on its hold. That time can
// outlast the holder's node, but not its cluster.
func (c *call) mayStillAct() bool {
	views := &c.p.w.views
	return c.actsUntil != 0 && c.p.clock() < c.actsUntil && c.cluster == views.inUseByDomain[views.domain(c.cluster)].Cluster
}
