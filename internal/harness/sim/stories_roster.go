package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
)

var rosterStories = []story{
	{name: "roster storm", script: runRosterStorm, adjust: withRoster},
	{name: "replacement", script: runReplacement, adjust: withRoster},
	{name: "scale-up in a split", minNodes: 3, script: runScaleUp, adjust: withRoster},
	{name: "scale down and back", minNodes: 3, script: runScaleDown, adjust: withRoster},
	{name: "platform outage", minNodes: 3, script: runOutage, adjust: withRoster},
	{name: "silent replica", minNodes: 3, script: runSilentReplica, adjust: withRoster},
	{name: "forced removal", minNodes: 2, script: runForcedRemoval, adjust: withRoster},
	{name: "wrong roster", script: runWrongRoster, adjust: withRoster},
	{name: "from Expect to a roster", minNodes: 3, script: runAdoption, adjust: func(p *plan, r *rand.Rand) {
		withRoster(p, r)
		p.expect, p.founders = p.size, p.size
	}},
}

func withRoster(p *plan, _ *rand.Rand) {
	p.rostered, p.expect, p.founders = true, 0, 0
}

// scaleTo has just the first so many nodes run. The others keep their names and disks.
func (w *world) scaleTo(size int) {
	w.logf(nil, "the fleet is scaled to %d", size)
	for i, n := range w.nodes {
		if n.retired = i >= size; n.retired {
			n.crash()
			n.delist()
		}
	}
}

// separate cuts the first so many nodes off from the rest.
func (w *world) separate(first int) {
	w.logf(nil, "the network splits off the first %d", first)
	for _, a := range w.nodes[:first] {
		for _, b := range w.nodes[first:] {
			w.cut(a, b)
			w.cut(b, a)
		}
	}
}

// destroyMost destroys all nodes, or too many for a quorum to remain.
func (w *world) destroyMost() {
	for _, i := range w.rand.Perm(w.size)[:w.size-w.rand.IntN((w.size+1)/2)] {
		destroy(w, w.nodes[i])
	}
}

// checkNoLease checks that no running node has a lease, and that each says one of the given things.
func (w *world) checkNoLease(reasons ...string) {
	for _, n := range w.nodes {
		if p := n.proc; p != nil {
			why := p.members.Report(p.clock()).Why
			if p.leased() || !slices.ContainsFunc(reasons, func(reason string) bool { return strings.Contains(why, reason) }) {
				w.fail("progress", "%s has a lease, or says none of %q\n%s", n.name, reasons, w.statusReport())
			}
		}
	}
}

// runRosterStorm adds replacements and a failing platform to a storm.
func runRosterStorm(w *world) {
	if w.startAll(); w.oneIn(2) {
		w.settle(w.reformingTime())
	}
	w.runStorm(pick[time.Duration](w.rand, 6, 12)*w.lease, destroy, destroy, varyPlatform, func(w *world, _ *node) { w.destroyMost() })
	w.platform.repair()
	w.mustHeal()
}

// runReplacement kills most or all nodes, and starts others under new names and addresses, some of which the dead had.
func runReplacement(w *world) {
	w.settle(w.reformingTime())
	w.run(w.upTo(w.lease))
	w.destroyMost()
	for _, n := range w.nodes {
		if w.oneIn(2) {
			w.run(w.upTo(w.lease))
		}
		n.start()
	}
	w.settle(w.reformingTime())
}

// runScaleUp adds a majority, which is cut off from the first nodes before or after it is admitted. Answers that
// list only the first nodes are still on their way.
func runScaleUp(w *world) {
	first := 1 + w.rand.IntN((w.size-1)/2)
	w.scaleTo(first)
	w.platform.late, w.platform.duplicates = pick(w.rand, 0, 2), 1
	w.settle(60 * w.lease)
	w.platform.late, w.platform.lag = 0, pick(w.rand, 0, w.lease, 8*w.lease)
	w.scaleTo(w.size)
	if w.startAll(); !w.oneIn(3) {
		w.runUntil(w.lease, func() bool { return w.settledAs(w.living()) })
	}
	w.separate(first)
	w.platform.late, w.platform.down = pick(w.rand, 0, 1), w.oneIn(3)
	if w.run(6 * w.lease); w.oneIn(2) { // The first may die with leases of which the others know nothing.
		w.platform.repair()
		for _, n := range w.nodes[:first] {
			destroy(w, n)
		}
		w.run(2 * w.lease)
	}
	w.heal()
	w.platform.repair()
	w.mustHeal()
}

// runScaleDown stops a quorum or everybody, and later brings them back, with any disks, out of reach of the rest.
func runScaleDown(w *world) {
	w.settle(w.reformingTime())
	if w.oneIn(2) {
		w.scaleTo(0)
		w.run(w.upTo(2 * w.lease))
	}
	few := 1 + w.rand.IntN((w.size-1)/2)
	w.scaleTo(few)
	w.settle(w.reformingTime())
	w.separate(few)
	w.scaleTo(w.size)
	w.startAll()
	if w.run(4 * w.lease); !w.settledAs(algo.Everyone(few)) {
		w.fail("progress", "nodes out of reach have disturbed the cluster\n%s", w.statusReport())
	}
	w.heal()
	w.settle(w.reformingTime())
}

// runOutage takes the platform away. A working cluster must go on and ask once a lease, and one that must form say why it waits.
func runOutage(w *world) {
	w.settle(w.reformingTime())
	w.run(w.lease / 4)
	w.platform.down = true
	victim, tenures, reads := w.anyNode(), w.tenures(), w.platform.reads
	if w.run(3 * w.lease); w.platform.reads > reads+4 {
		w.fail("progress", "nodes with leases read the roster %d times", w.platform.reads-reads)
	}
	destroy(w, victim)
	victim.start()
	if others := w.living().Without(victim.id); !w.runUntil(2*w.lease, func() bool { return w.settledAs(others) }) {
		w.fail("progress", "the cluster does not go on without the platform\n%s", w.statusReport())
	}
	w.checkKept(tenures, victim)
	for _, member := range w.views.inUse.Members[:w.size/2] {
		destroy(w, w.nodes[member.Name[0]-'a'])
	}
	w.startAll()
	w.run(4 * w.lease)
	w.checkNoLease(errRefused.Error(), errTimeout.Error(), "waiting for Roster")
	w.platform.repair()
	w.settle(2*w.lease + w.reformingTime())
}

// runSilentReplica keeps a dead node listed. That stops no quorum, but nobody forms a cluster without it
// until the platform or an operator says that it is dead.
func runSilentReplica(w *world) {
	w.settle(w.reformingTime())
	silent := w.anyNode()
	silent.crash()
	silent.retired = true
	w.settle(2 * w.lease)
	for _, n := range w.nodes {
		if n != silent {
			destroy(w, n)
		}
	}
	w.startAll()
	w.run(w.reformingTime())
	w.checkNoLease(silent.addr)
	if w.oneIn(2) {
		silent.delist()
	} else {
		w.nodes[w.living().First()].proc.recover()
	}
	w.settle(w.reformingTime())
}

// runWrongRoster has Roster return what no cluster may form on.
func runWrongRoster(w *world) {
	var strangers []string
	for i := range pick(w.rand, algo.MaxMembers, 1000) {
		strangers = append(strangers, fmt.Sprintf("10.2.%d.%d:7946", i/256, i%256))
	}
	var reason string
	switch w.rand.IntN(5) {
	case 0, 1:
		reason, w.platform.distort = "is empty", func([]string) []string { return nil }
	case 2, 3:
		reason, w.platform.distort = "not this node's address", func([]string) []string { return strangers[:2] }
	case 4:
		reason, w.platform.distort = "at most 64", func(addrs []string) []string { return append(addrs, strangers...) }
	}
	w.startAll()
	w.run(w.formingTime())
	w.checkNoLease(reason)
	w.platform.repair()
	w.settle(30*max(w.lease, time.Second) + w.reformingTime())
}

// runAdoption rolls a cluster that formed by Expect over to a roster, perhaps in a storm. Those that still have
// an Expect are listed too.
func runAdoption(w *world) {
	w.settle(w.reformingTime())
	adopt := func(n *node) {
		destroy(w, n)
		n.config.Expect, n.config.Roster = 0, true
	}
	maxGap := w.rand.IntN(2 * w.size)
	for i, n := range w.nodes {
		if i == maxGap {
			w.runStorm(6*w.lease, split, restart)
		} else if i < maxGap {
			tenures := w.tenures()
			n.proc.close(0)
			w.runUntil(3*w.lease, func() bool { return n.proc == nil })
			adopt(n)
			w.settle(w.formingTime())
			w.checkKept(tenures, n)
			continue
		}
		adopt(n)
		n.start()
		w.run(w.upTo(2 * w.lease))
	}
	w.run(maxReplayLeases * w.lease) // A late message about a dead member's lease would rightly delay the founders.
	w.mustHeal()
	w.destroyMost()
	w.settle(w.reformingTime() + w.lease/10)
}

// runForcedRemoval unlists some or all running instances, and starts others, which may be out of their reach. The
// unlisted must stop granting first, as long as the platform answers them.
func runForcedRemoval(w *world) {
	old := 1 + w.rand.IntN(w.size-1)
	w.scaleTo(old)
	w.settle(w.reformingTime())
	w.run(w.upTo(2 * w.lease))
	if w.oneIn(2) {
		w.separate(old)
	}
	removed, revoked := w.nodes[:old], w.oneIn(2)
	if w.oneIn(3) {
		removed = removed[w.rand.IntN(old):]
	}
	w.scaleTo(w.size)
	for _, n := range removed {
		w.logf(n, "is unlisted by force")
		n.instance.listed, n.instance.revoked, n.retired = false, revoked, true
	}
	w.startAll()
	w.run(w.reformingTime())
	for _, n := range removed {
		if n.proc.leased() {
			w.fail("exclusion", "%s is unlisted, and still has a lease", n.name)
		}
		if w.oneIn(2) {
			n.crash()
		}
	}
	w.heal()
	w.settle(w.lease + 2*w.reformingTime())
}
