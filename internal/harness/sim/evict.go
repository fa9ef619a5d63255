package sim

import (
	"slices"

	"github.com/peerlock/peerlock/internal/core/locks"
)

// evict is an operator who ends a node's holds, or just one.
func evict(w *world, n *node) {
	p := n.proc
	if p == nil {
		return
	}
	p.later(0, func() {
		if p.closing {
			return
		}
		if w.oneIn(2) {
			p.evictOne()
			return
		}
		w.logf(n, "is evicted")
		p.stepLocks(func() {
			for _, c := range p.calls {
				c.evicting()
				c.evicted = c.State() != locks.Waiting
			}
			p.locks.Evict(locks.Target{})
		})
	})
}

// evicting notes for how long the names of a member's own call are to stay taken.
func (c *call) evicting() {
	p := c.p
	c.actsUntil = max(c.actsUntil, c.Certain(p.standing))
	if c.State() == locks.Held {
		c.noticed = p.clock() + p.locks.Lease()/10
	}
}

// evictOne ends a hold or a window that p has granted, to itself or to a guest. Its own other holds must stay.
func (p *process) evictOne() {
	w := p.w
	var grants []*call
	for _, n := range slices.Concat(w.nodes, w.guests) {
		if n.proc != nil {
			grants = append(append(grants, n.proc.calls...), n.proc.ran)
		}
	}
	if grants = slices.DeleteFunc(grants, func(c *call) bool { return c == nil || c.grantor != p }); len(grants) == 0 {
		return
	}
	victim := pick(w.rand, grants...)
	w.logf(p.node, "evicts %s from %v", victim.p.name, victim)
	p.stepLocks(func() {
		held := slices.DeleteFunc(slices.Clone(p.calls), func(c *call) bool { return c.State() != locks.Held })
		if victim.cut = true; victim.p == p {
			victim.evicting()
			victim.evicted = true
		}
		ended := p.locks.Evict(locks.Target{Name: pick(w.rand, victim.names()...), Fences: []int64{victim.Fence()}})
		if ended > 0 && victim.done && victim.Window > 0 {
			w.Marks.Hit("sim: a window is evicted")
		}
		for _, c := range held {
			if evicted := c.State() != locks.Held; evicted != (c == victim) {
				w.fail("progress", "%s was to evict just %v, and %s %v", p.name, victim, stateNames[c.State()], c)
			}
		}
	})
}
