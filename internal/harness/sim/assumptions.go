package sim

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// assumptions detects a history that breaks an assumption which the README states. Only a cluster that is founded after
// that may grant beside another. Each condition here is narrower than the README's sentence.
type assumptions struct {
	recoveryIsSafe bool // recoveryIsSafe says that this story calls Recover correctly, so no recovery is excused.
	broken         bool // broken says that the seed lists may have diverged permanently.

	tooManySeeds period // tooManySeeds holds while more seeds run than the lowest Expect among them.
	twoFullSets  period // twoFullSets holds while twice that many run, so that two groups with no memory could each found.
	forgetful    bool   // forgetful says that some node has lost its memory.

	acknowledged []lastLease
}

// A period is the latest time for which a condition has held.
type period struct {
	running bool
	ended   time.Duration
}

func (p *period) set(holds bool, now time.Duration) {
	if p.running && !holds {
		p.ended = now
	}
	p.running = holds
}

func (p period) heldAfter(t time.Duration) bool { return p.running || p.ended > t }

// A lastLease is the lease that a process may have acknowledged just before it died.
type lastLease struct {
	node      *node
	length    time.Duration
	until     time.Duration
	forgotten bool
}

// countSeeds is called whenever a member has started or ended.
func (a *assumptions) countSeeds(w *world) {
	seeds, lowest := 0, len(w.nodes)
	for _, n := range w.nodes {
		if n.proc != nil && n.proc.expect > 0 {
			seeds, lowest = seeds+1, min(lowest, n.proc.expect)
		}
	}
	a.tooManySeeds.set(seeds > lowest, w.now)
	a.twoFullSets.set(seeds >= 2*lowest, w.now)
}

// died records the end of a member's process.
func (a *assumptions) died(p *process) {
	if p.longest > 0 {
		forgotten := p.w.rostered || p.saved == nil // Its DataDir may have been deleted while it ran.
		a.acknowledged = append(a.acknowledged, lastLease{p.node, p.longest, p.w.now + p.longest*11/10, forgotten})
	}
}

// forgot records that a node has lost its memory.
func (a *assumptions) forgot(n *node) {
	a.forgetful = true
	for i, last := range a.acknowledged {
		a.acknowledged[i].forgotten = last.forgotten || last.node == n
	}
}

// excuse returns the assumption that the founding of a cluster breaks, or "". Too many seeds are an excuse only if
// they ran while its proposer was waiting to found it.
func (a *assumptions) excuse(proposer *process, v *wire.View) string {
	w := proposer.w
	twoFullSets, tooManySeeds := a.twoFullSets.heldAfter(proposer.freeSince), a.tooManySeeds.heldAfter(proposer.freeSince)
	var recovery, absent, informed bool
	var longest time.Duration
	for _, n := range w.nodes {
		if slices.Contains(v.Names(), n.name) && n.proc != nil {
			recovery, informed = recovery || n.proc.recovering, informed || n.proc.hadList
			if n.proc == proposer || v.Index(n.proc.founder) >= 0 { // A node that has restarted since its vote may have another Lease.
				longest = max(longest, n.proc.lease, n.proc.remembered)
			}
		} else {
			absent = absent || !n.retired
		}
	}
	// Spare seeds that have founded a cluster, and were cut off before they saved its list, know as little as seeds that have forgotten it.
	unaware := a.forgetful || !informed && slices.ContainsFunc(v.Names(), func(name string) bool { return w.views.wasSpareFounder(name, v) })
	switch {
	case a.broken:
		return "an assumption was broken earlier"
	case recovery && absent && !a.recoveryIsSafe:
		a.broken = true
		return "Recover gave up a node that was not gone for good"
	case !w.joinListsAll() && twoFullSets, tooManySeeds && unaware && !w.evenSplit:
		a.broken = true
		return "more nodes have an Expect than it says"
	case slices.ContainsFunc(a.acknowledged, func(l lastLease) bool { return l.forgotten && w.now < l.until && l.length > longest }):
		return "Lease was shortened on nodes that had forgotten the old one"
	}
	return ""
}

// joinListsAll reports whether every node has all others in its Join.
func (w *world) joinListsAll() bool { return !w.joinsOne }
