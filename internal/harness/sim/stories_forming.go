package sim

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

var formingStories = []story{
	{name: "any majority", minNodes: 3, script: runAnyMajority, adjust: allSeeds},
	{name: "amnesia", minNodes: 3, script: runAmnesia, adjust: allSeeds},
	{name: "all forget", script: runAllForget, adjust: exactSeeds},
	{name: "power cut", script: runPowerCut, adjust: func(p *plan, r *rand.Rand) { exactSeeds(p, r); p.disks = 1 }},
	{name: "late clock", script: runLateClock, adjust: func(p *plan, r *rand.Rand) { exactSeeds(p, r); p.disks = 0 }},
	{name: "disaster", minNodes: 3, script: runDisaster, adjust: allSeeds},
	{name: "rash recovery", minNodes: 2, script: runRashRecovery},
	{name: "long absence", minNodes: 2, script: runLongAbsence, adjust: allSeeds},
	{name: "new address", minNodes: 3, script: runNewAddress, adjust: exactSeeds},
	{name: "twice the seeds", minNodes: 2, script: runTwiceTheSeeds, adjust: func(p *plan, _ *rand.Rand) {
		p.size += p.size % 2
		p.expect, p.founders, p.joinsOne, p.evenSplit = p.size/2, p.size, false, true
	}},
}

// allSeeds makes every node a seed, with the right Expect.
func allSeeds(p *plan, _ *rand.Rand) { p.expect, p.founders = p.size, p.size }

// exactSeeds gives an Expect to just as many nodes as it says.
func exactSeeds(p *plan, _ *rand.Rand) { p.founders = p.expect }

// runAnyMajority stops and starts seeds in any order, one at a time. A majority must grant within three leases if
// one of them remembers the cluster, and fewer than half must not grant at all.
func runAnyMajority(w *world) {
	w.joinsOne = false
	w.form()
	for range 5 {
		n := w.anyNode()
		if n.retired {
			n.retired = false
		} else {
			n.retired = w.oneIn(2) // This comes first, because an earlier call of startAll may still start the node.
			w.stopSomehow(n)
		}
		w.startAll()
		up := w.living()
		remembered := slices.ContainsFunc(w.nodes, func(n *node) bool { return !n.retired && (n.proc != nil && n.proc.longest > 0 || n.saved != nil) })
		if 2*up.Len() > w.size && remembered {
			w.settle(w.reformingTime() + w.probation())
			continue
		}
		if w.run(w.reformingTime()); 2*up.Len() < w.size {
			w.checkNoLease("")
		}
	}
	for _, n := range w.nodes {
		n.retired = false
	}
	w.mustHeal()
}

// probation is the longest that a node which has been dropped up to five times waits to be admitted.
func (w *world) probation() time.Duration {
	if w.views.count > 3 {
		return 4 * w.lease
	}
	return 0
}

// stopSomehow crashes a node, or closes it and waits for that.
func (w *world) stopSomehow(n *node) {
	if w.oneIn(2) {
		n.crash()
	} else {
		w.closeAndWait(n)
	}
}

func (w *world) closeAndWait(n *node) {
	p := n.proc
	if p == nil {
		return
	}
	p.close(0)
	for end := w.now + 4*w.lease + time.Second; !p.dead; w.run(w.latency + w.lease/200) {
		if w.now > end {
			w.fail("progress", "%s did not close", n.name)
		}
	}
}

// runAmnesia has two variants. In one, the wall clocks say 1970, and one node's memory must keep the fences rising. In
// the other, a node that remembers nothing recovers at once, while the others still have leases that nobody will renew.
func runAmnesia(w *world) {
	w.form()
	w.views.assumptions.recoveryIsSafe = true
	one := w.anyNode()
	if w.oneIn(2) {
		w.clocksReset = true
		for _, n := range w.nodes {
			if n != one {
				n.crash()
				n.wipe()
			}
		}
		w.settle(w.reformingTime())
		return
	}
	for _, n := range w.nodes {
		isolate(w, n)
	}
	one.crash()
	one.wipe()
	one.start()
	// Recover is refused until the node has looked up Join, and has found that one of those addresses is its own.
	w.run(min(w.lease/20, 100*time.Millisecond) + 10*w.latency + w.upTo(2*w.lease))
	for _, n := range w.nodes {
		if n.retired = n != one; n.retired {
			n.crash()
		}
	}
	one.proc.recover()
	w.settle(w.formingTime())
}

// runAllForget restarts every seed at once, with no memory of earlier leases, perhaps out of reach of the nodes
// that only join.
func runAllForget(w *world) {
	w.form()
	if w.oneIn(2) {
		w.separate(w.founders)
	}
	for _, n := range w.nodes[:w.founders] {
		n.crash()
		n.wipe()
		if w.oneIn(2) {
			w.rename(n)
		}
	}
	w.startAll()
	w.run(w.upTo(3 * w.lease))
	w.heal()
	w.settle(w.reformingTime())
}

// runPowerCut boots a majority of the seeds, or everyone, with new addresses and a clock that says 1970.
func runPowerCut(w *world) {
	w.form()
	stormy := w.oneIn(2)
	if stormy {
		w.clocksReset = true
		w.runStorm(3 * w.lease)
	}
	for _, n := range w.nodes {
		n.crash()
		n.move()
	}
	w.clocksReset = true
	if stormy {
		w.mustHeal()
		return
	}
	for range (w.expect - 1) / 2 {
		w.anyNode().retired = true
	}
	w.settle(w.formingTime())
}

// runLateClock founds a cluster with no disk while the wall clocks are a day behind. Once they have been set, the
// fences must catch up with them, at no cost to any hold.
func runLateClock(w *world) {
	w.clocksLag = 24 * time.Hour
	w.form()
	w.idle, w.clocksLag = true, 0
	set := w.wall()
	w.keepsHolds(func() {
		if !w.runUntil(12*w.lease, func() bool { return w.views.inUse.Base >= set }) {
			w.fail("fencing", "the base is %d, long after the clocks were set to %d", w.views.inUse.Base, set)
		}
	})
}

// runDisaster destroys a majority. The cluster must grant nothing and say who is missing, until an operator recovers it,
// or RecoverAfter has passed and replacements have come. A needless recovery must do no harm.
func runDisaster(w *world) {
	auto := w.oneIn(3)
	for _, n := range w.nodes {
		if auto {
			n.config.RecoverAfter = 4 * w.lease
		}
	}
	w.form()
	w.views.assumptions.recoveryIsSafe = true
	if hasty := w.anyNode(); w.oneIn(2) {
		hasty.crash()
		hasty.wipe()
		hasty.start()
		w.run(w.lease / 4)
		hasty.proc.recover()
		w.settle(2*w.lease + w.formingTime())
		w.run(w.lease / 4)
	}
	survivor := w.anyNode()
	for retired := 0; retired <= w.size/2; {
		if n := w.anyNode(); n != survivor && !n.retired {
			n.crash()
			n.retired = true
			retired++
		}
	}
	w.run(2 * w.lease)
	report := survivor.proc.members.Report(survivor.proc.clock())
	for _, n := range w.nodes {
		if n.proc.leased() || n.retired != slices.Contains(report.Missing, n.name) || !strings.Contains(report.Why, "Recover") {
			w.fail("progress", "%s has a lease, or is misreported in %+v", n.name, report)
		}
	}
	if auto {
		for _, n := range w.nodes {
			if n.retired {
				w.rename(n)
				n.retired = false
			}
		}
		w.settle(4*w.lease + w.reformingTime())
		return
	}
	w.recoverAndCancel(survivor.proc)
	survivor.proc.recover()
	w.settle(w.formingTime())
}

// recoverAndCancel gives a recovery up before its wait is over, which must take nobody out of a view.
func (w *world) recoverAndCancel(p *process) {
	views := func() (installed []*wire.View) {
		for i := range w.living().All() {
			installed = append(installed, w.nodes[i].proc.standing.View)
		}
		return installed
	}
	before := views()
	p.recover()
	p.later(w.upTo(w.lease*9/10), p.giveUpRecovery)
	if w.run(2 * w.lease); !slices.Equal(views(), before) {
		w.fail("self-healing", "a recovery that was given up has changed a view")
	}
}

// runRashRecovery adds an operator who breaks the assumptions. Rival clusters must at least merge.
func runRashRecovery(w *world) {
	w.startAll()
	w.runStorm(6*w.lease, recoverWrongly, recoverWrongly, split)
	w.mustHeal()
}

// runLongAbsence splits the network for longer than RecoverAfter. No part may found a cluster beside the rest.
func runLongAbsence(w *world) {
	for _, n := range w.nodes {
		n.config.RecoverAfter = 2 * w.lease
	}
	w.form()
	split(w, nil)
	w.run(6 * w.lease)
	w.heal()
	w.mustHeal()
}

// runTwiceTheSeeds gives an Expect to twice as many nodes as it says, which all must warn of. One half restarts with
// no memory during a split, and must not found a cluster, since it does not outnumber the rest of Join.
func runTwiceTheSeeds(w *world) {
	w.startAll()
	w.mustHeal()
	w.run(2 * w.lease)
	for _, n := range w.nodes {
		if warnings := n.proc.members.Report(n.proc.clock()).Warnings; !strings.Contains(strings.Join(warnings, " "), "Expect") {
			w.fail("progress", "%s does not warn of too many seeds: %q", n.name, warnings)
		}
	}
	w.separate(w.size / 2)
	for _, n := range w.nodes[w.size/2:] {
		n.crash()
		n.wipe()
		n.start()
	}
	w.run(4 * w.lease)
	w.heal()
	w.mustHeal()
}

// runNewAddress gives a running member another address, which costs nobody else a hold. One that goes on
// advertising the old address is dropped, and must neither advise nor carry out a recovery.
func runNewAddress(w *world) {
	w.form()
	w.views.assumptions.recoveryIsSafe = true
	victim, tenures := w.anyVictim(), w.tenures()
	if w.oneIn(2) {
		victim.pinned = victim.addr
	}
	if readdress(w, victim); victim.pinned != "" {
		w.run(2 * w.lease)
		if why := victim.proc.members.Report(victim.proc.clock()).Why; strings.Contains(why, "Recover") {
			w.fail("progress", "%s, whom the others answer, says %q", victim.name, why)
		}
		victim.proc.recover()
		w.run(3 * w.lease)
		victim.pinned = ""
	}
	w.gossip()
	w.run(w.lease / 4)
	w.settle(2*w.lease + w.formingTime())
	w.checkKept(tenures, victim)
}

// anyVictim returns a node without which the others can go on: any but a lone seed.
func (w *world) anyVictim() *node {
	for {
		if n := w.anyNode(); w.canGoOn(algo.Everyone(w.size).Without(n.id)) {
			return n
		}
	}
}

// canGoOn reports whether some nodes include half of the seeds of the view in use.
func (w *world) canGoOn(nodes algo.Set) bool {
	list, seeds := w.views.inUse.Seeds, 0
	for i := range nodes.All() {
		if list.Has(w.nodes[i].name) {
			seeds++
		}
	}
	return list.Renews(seeds)
}
