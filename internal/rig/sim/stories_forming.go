package sim

import (
	"slices"
	"strings"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// tellAmnesia leaves one node's memory to carry the fences past a clock that says 1970. Or it has a node
// that remembers nothing recover at once, while the others still have leases that nobody will renew.
func tellAmnesia(w *world) {
	w.form()
	w.views.vouching = true
	one := w.anyNode()
	if w.oneIn(2) {
		w.clocksReset = true
		for _, n := range w.nodes {
			if n != one {
				n.crash()
				n.wipe()
			}
		}
		w.settle(2*w.lease + 2*w.formingTime())
		return
	}
	for _, n := range w.nodes {
		isolate(w, n)
	}
	one.crash()
	one.wipe()
	one.start()
	one.proc.recover()
	w.run(2 * w.lease)
	for _, n := range w.nodes {
		if n.retired = n != one; n.retired {
			n.crash()
		}
	}
	w.settle(w.formingTime())
}

// tellDisaster destroys a quorum. The cluster must stay shut and say who is missing until it is recovered,
// by an operator or by itself. A needless recovery must do no harm.
func tellDisaster(w *world) {
	auto := w.oneIn(3)
	for _, n := range w.nodes {
		if auto {
			n.config.RecoverAfter = 4 * w.lease
		}
	}
	w.form()
	w.views.vouching = true
	if hasty := w.anyNode(); w.oneIn(2) {
		hasty.crash()
		hasty.wipe()
		hasty.start()
		hasty.proc.recover()
		w.settle(2*w.lease + w.formingTime())
	}
	survivor := w.nodes[w.rand.IntN(w.founders)]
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
	if !auto {
		w.recoverImpatiently(survivor.proc)
		survivor.proc.recover()
	}
	w.settle(4*w.lease + 2*w.formingTime())
}

// recoverImpatiently gives a recovery up before its wait is over, which must cost nobody a vote.
func (w *world) recoverImpatiently(p *process) {
	votes := func() (incarnations []uint64) {
		for i := range w.living().All() {
			incarnations = append(incarnations, w.nodes[i].saved.Incarnation)
		}
		return incarnations
	}
	before := votes()
	p.recover()
	p.later(w.upTo(w.lease*9/10), p.giveUpRecovery)
	if w.run(2 * w.lease); !slices.Equal(votes(), before) {
		w.fail("self-healing", "a recovery that was given up has dropped votes")
	}
}

// tellPausedCluster starts enough nodes for a second cluster while all of the first are paused, or for longer can
// only send.
func tellPausedCluster(w *world) {
	for _, n := range w.nodes[w.expect:] {
		n.retired = true
	}
	w.settle(2*w.lease + w.formingTime())
	w.views.vouching = true
	span, deaf := w.upTo(3*w.lease/2), w.oneIn(2) && !w.oneSeed
	for _, n := range w.nodes[:w.expect] {
		if !deaf {
			n.proc.pause(span)
		}
	}
	for _, n := range w.nodes[w.expect:] {
		n.retired = false
		for _, old := range w.nodes[:w.expect] {
			if deaf {
				w.cut(n, old)
			}
		}
	}
	if w.startAll(); deaf {
		w.run(4 * w.lease)
		w.heal()
	}
	w.settle(3*w.lease + 2*w.formingTime())
}

// tellNewAddress gives a running member another address, which costs nobody else a hold. One that goes on
// advertising the old address is dropped, and must neither advise nor carry out a recovery.
func tellNewAddress(w *world) {
	w.form()
	w.views.vouching = true
	victim, terms := w.anyNode(), w.terms()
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
	w.checkKept(terms, victim)
}

// tellCopies starts copies of a lone node's DataDir, which breaks an assumption. Once they are in touch,
// one goes on, and the others say why they do not.
func tellCopies(w *world) {
	w.idle = true
	first := w.nodes[0]
	for _, n := range w.nodes[1:] {
		n.retired = true
	}
	w.settle(2*w.lease + w.formingTime())
	first.crash()
	w.views.copied = true
	for _, n := range w.nodes {
		n.name, n.saved, n.retired = first.name, first.saved, false
		if w.oneIn(2) {
			isolate(w, n)
		}
	}
	w.startAll()
	w.run(w.upTo(3 * w.lease))
	w.heal()
	w.run(3*w.lease + 2*w.formingTime())
	var granting algo.Set
	for _, n := range w.nodes {
		if p := n.proc; p.granting() {
			granting = granting.With(n.id)
		} else if n.retired = true; !strings.Contains(p.members.Report(p.clock()).Why, "copy") {
			w.fail("progress", "a copy does not say why it cannot grant\n%s", w.excuses())
		}
	}
	if granting.Len() != 1 {
		w.fail("exclusion", "%d copies of %s go on\n%s", granting.Len(), first.name, w.excuses())
	}
	w.views.realms = map[uint64]*wire.View{0: w.nodes[granting.First()].proc.standing.View}
}
