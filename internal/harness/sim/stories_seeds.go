package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// seedStories change who the seeds are, and how many.
var seedStories = []story{
	{name: "restart with no pause", minNodes: 3, script: runRestartWithNoPause, adjust: oneStays},
	{name: "new names", minNodes: 4, script: runNewNames, adjust: func(p *plan, r *rand.Rand) {
		oneStays(p, r)
		p.expect = min(p.expect, p.size-2)
		p.founders = p.expect
	}},
	{name: "another Expect", minNodes: 3, script: runAnotherExpect, adjust: oneStays},
	{name: "seeds take turns", minNodes: 3, script: runSeedsTakeTurns, adjust: func(p *plan, r *rand.Rand) {
		p.expect, p.founders = 1+r.IntN(p.size-1), p.size
	}},
	{name: "too many seeds with disks", minNodes: 3, script: runTooManySeeds, adjust: func(p *plan, _ *rand.Rand) {
		p.expect, p.founders, p.disks, p.keepsDisks = p.size/2+1, p.size, 1, true
	}},
}

// oneStays makes the last node one that only joins. It stays up, and must keep its holds. The lease is at least the
// default, since a node must restart within it.
func oneStays(p *plan, r *rand.Rand) {
	p.expect, p.joinsOne, p.lease = 1+r.IntN(p.size-1), false, max(p.lease, 2*time.Second)
	p.founders = p.expect
}

// rename gives a node that is down another name and address, and no memory.
func (w *world) rename(n *node) {
	n.wipe()
	n.move()
	w.renamed++
	n.name = fmt.Sprintf("%c%d", 'a'+n.id, w.renamed)
}

// keepsHolds runs a step, and checks that the last node keeps its lease through it and for a while afterwards.
func (w *world) keepsHolds(step func()) {
	p := w.nodes[w.size-1].proc
	tenure := p.standing.Tenure
	step()
	w.settle(w.formingTime())
	if w.run(w.lease + w.lease/4); p.standing.Tenure != tenure {
		w.fail("progress", "%s stayed up but lost its holds\n%s", p.name, w.statusReport())
	}
}

// runRestartWithNoPause closes each seed as soon as the one before has been started again.
func runRestartWithNoPause(w *world) {
	w.form()
	w.keepsHolds(func() {
		for _, i := range w.rand.Perm(w.expect) {
			w.closeAndWait(w.nodes[i])
			w.nodes[i].start()
		}
	})
}

// runNewNames replaces each seed by one with another name, with no pause. The new one starts before or after the old
// one has closed; a lone seed must have its successor first.
func runNewNames(w *world) {
	free := w.nodes[w.expect]
	free.retired, free.config.Expect = true, w.expect
	w.form()
	surge := w.expect == 1 || w.oneIn(2)
	w.keepsHolds(func() {
		for _, old := range w.nodes[:w.expect] {
			w.rename(free)
			if free.retired = false; surge {
				free.start()
				w.run(w.lease / 4)
			}
			w.closeAndWait(old)
			free.start()
			free, old.retired = old, true
		}
	})
	w.checkSeeds()
}

// checkSeeds checks that the list of the view in use has just the seeds that are running.
func (w *world) checkSeeds() {
	var names []string
	for _, n := range w.nodes {
		if n.proc != nil && n.proc.expect > 0 {
			names = append(names, n.name)
		}
	}
	if l := w.views.inUse.Seeds; l.Expect != len(names) || !slices.Equal(l.Names, slices.Sorted(slices.Values(names))) {
		w.fail("progress", "the seeds are %v, but the list is %+v", names, l)
	}
}

// runAnotherExpect raises or lowers Expect by a rolling restart, in any order. In a storm it only has to be safe.
func runAnotherExpect(w *world) {
	w.form()
	old, next := w.expect, 1+w.rand.IntN(w.size-1)
	order := w.rand.Perm(w.size - 1)
	if 2*next < old { // The seeds that stay are no quorum under the old Expect, so they must get the new one first.
		slices.Sort(order)
	}
	set := func(n *node) {
		if n.config.Expect = 0; n.id < next {
			n.config.Expect = next
		}
	}
	if w.oneIn(2) {
		for _, i := range order {
			set(w.nodes[i])
			closeNode(w, w.nodes[i])
			w.runStorm(w.lease, split)
		}
		for _, n := range w.nodes {
			if p := n.proc; p != nil && p.expect != n.config.Expect {
				n.crash()
			}
		}
		w.mustHeal()
		return
	}
	for _, i := range order {
		w.keepsHolds(func() {
			set(w.nodes[i])
			w.closeAndWait(w.nodes[i])
		})
	}
	w.checkSeeds()
}

// runSeedsTakeTurns runs no more than Expect seeds at once, but different ones at different times, with or without disks.
// That must be safe in any storm. Afterwards the seeds that some node remembers may be needed, so all start.
func runSeedsTakeTurns(w *world) {
	for _, n := range w.nodes[w.expect:] {
		n.retired = true
	}
	w.form()
	swap := func(w *world, n *node) {
		if other := w.anyNode(); !n.retired && other.retired {
			n.crash()
			w.views.assumptions.forgot(n) // Its replacement does not have its memory.
			n.retired, other.retired = true, false
			other.start()
		}
	}
	w.runStorm(10*w.lease, swap, swap, swap, split)
	for _, n := range w.nodes {
		if n.retired { // From here on there are too many seeds, and this one may never have heard of the cluster.
			w.views.assumptions.forgot(n)
		}
		n.retired = false
	}
	w.mustHeal()
}

// runTooManySeeds has nearly twice as many seeds as Expect, of which none ever forgets. That too must be safe.
func runTooManySeeds(w *world) {
	w.startAll()
	w.runStorm(12*w.lease, split, split, split, restart)
	w.mustHeal()
}
