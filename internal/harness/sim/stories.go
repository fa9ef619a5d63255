package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// A story is the script of a history. Safety is checked throughout every story, and each adds checks of its own.
type story struct {
	name     string
	minNodes int  // minNodes is the smallest cluster that the story needs.
	clients  bool // clients lets clients lock through gateways during the story.
	adjust   func(*plan, *rand.Rand)
	script   func(*world)
}

var stormStory = story{name: "storm", clients: true, script: runStormStory, adjust: func(p *plan, r *rand.Rand) {
	p.fenceRange = uint64(pick(r, 0, 0, 40+20*p.size*p.size))
	if p.window != 0 && !p.anyOrder {
		p.backlog = pick(r, 0, p.window/2, p.window)
	}
}}

var stories = slices.Concat([]story{
	stormStory, stormStory, stormStory, stormStory, stormStory, stormStory, stormStory, stormStory,
	{name: "one fault", minNodes: 3, script: runOneFault},
	{name: "crash loop", minNodes: 3, script: runCrashLoop, adjust: func(p *plan, _ *rand.Rand) { p.disks = 1 }},
	{name: "brief life", minNodes: 2, script: runBriefLife, adjust: func(p *plan, _ *rand.Rand) { p.disks, p.numGuests = 1, 2 }},
	{name: "guests in trouble", script: runGuestsInTrouble, adjust: func(p *plan, _ *rand.Rand) { p.numGuests = 3 }},
	{name: "handoffs", minNodes: 2, clients: true, script: runHandoffs, adjust: func(p *plan, _ *rand.Rand) { p.numGuests, p.longest = 3, 4*p.lease }},
	{name: "absence", minNodes: 5, script: runAbsence},
	{name: "broken links", minNodes: 3, script: runBrokenLinks},
	{name: "rollout", minNodes: 2, script: runRollout},
	{name: "contention", minNodes: 2, script: runContention, adjust: func(p *plan, _ *rand.Rand) { p.numGuests = 0 }},
	{name: "slow report", minNodes: 4, script: runSlowReport, adjust: func(p *plan, _ *rand.Rand) { p.textbook, p.cache = 1, 1 }},
	{name: "missed views", minNodes: 5, script: runMissedViews},
	failingDisksStory, bystanderStory, guestDatagramsStory,
}, datagramStories, formingStories, seedStories, rosterStories)

// runStormStory runs a storm. Once it is over, the cluster must heal without an operator.
func runStormStory(w *world) {
	if w.startAll(); !w.oneIn(4) {
		w.settle(w.formingTime())
	}
	w.runStorm(pick[time.Duration](w.rand, 3, 6, 10) * w.lease)
	w.mustHeal()
}

// runMissedViews closes two members while a third hears nothing, too briefly to be dropped for it.
func runMissedViews(w *world) {
	w.idle = true
	w.form()
	dropIncoming(w, w.nodes[2])
	for _, n := range w.nodes[3:5] {
		n.proc.close(0)
		w.run(w.lease / 8)
	}
	w.heal()
	w.idle = false
	w.mustHeal()
}

// runSlowReport carries a hold into a new view, and frees its names before one member has heard of them.
func runSlowReport(w *world) {
	w.startAll()
	w.settle(w.formingTime())
	order := w.rand.Perm(len(w.nodes))
	p, leaver := w.nodes[order[0]].proc, w.nodes[order[1]].proc
	c := p.begin(locks.Spec{Names: []string{"a", "b", "c", "d"}}, wire.Never)
	w.run(w.lease / 2)
	view := p.standing.View
	if s := p.streams[pick(w.rand, view.Members...).Addr]; s != nil {
		s.arrives = w.now + w.lease/2
	}
	leaver.close(0)
	if !w.runUntil(3*w.lease, func() bool { return p.standing.View != view }) {
		w.fail("progress", "no view followed when %s closed", leaver.name)
	}
	c.end()
	w.run(w.lease)
	w.mustHeal()
}

// runOneFault hits one node of a healthy cluster. It must be dropped in time, and come back in time,
// and nobody else may lose a hold.
func runOneFault(w *world) {
	w.form()
	victim, tenures := w.anyVictim(), w.tenures()
	limit := w.lease + w.lease/4
	switch w.rand.IntN(6) {
	case 0:
		crash(w, victim)
	case 1:
		victim.proc.pause(2 * w.lease)
	case 2:
		isolate(w, victim)
	case 3:
		pick(w.rand, dropIncoming, dropOutgoing)(w, victim)
		limit += w.lease / 2 // Those who receive its pings renew its lease until it knows.
	case 4:
		p := victim.proc
		if p.close(0); !w.runUntil(limit, func() bool { return p.leaving }) {
			w.fail("progress", "%s has not drained within %v", victim.name, limit)
		}
		limit = 50*time.Millisecond + 10*w.latency // Views are at least 50 ms apart.
		if w.founders > w.expect {
			limit *= 2 // A seed with a spare is taken off the list in a view of its own, before it is dropped (rule S5).
		}
	case 5:
		restart(w, victim)
		w.settle(w.lease + w.lease/4 + 500*time.Millisecond)
		w.checkKept(tenures, victim)
		return
	}
	others := algo.Everyone(w.size).Without(victim.id)
	if !w.runUntil(limit, func() bool { return w.settledAs(others) }) {
		w.fail("progress", "%s was not dropped within %v\n%s", victim.name, limit, w.statusReport())
	}
	if w.run(w.upTo(w.lease)); victim.proc == nil || w.net.cut[victim.id] != 0 {
		w.drain(others)
	}
	w.heal()
	w.settle(2*w.lease + 500*time.Millisecond)
	w.checkKept(tenures, victim)
}

// runCrashLoop has a member with a DataDir crash again and again. It must be dropped as soon as a dead one.
func runCrashLoop(w *world) {
	w.form()
	victim, tenures, views := w.anyVictim(), w.tenures(), w.views.count
	every, looping := w.lease/10+w.upTo(w.lease*3/4), true
	var loop func()
	loop = func() {
		if looping {
			victim.crash()
			w.after(w.upTo(every/2), victim.start)
			w.after(every, loop)
		}
	}
	standing := victim.proc.standing
	incarnation := standing.View.Members[standing.Self].Incarnation
	loop()
	if limit := w.lease + w.lease/4; !w.runUntil(limit, func() bool { return w.views.inUse.Index(incarnation) < 0 }) {
		w.fail("progress", "%s was not dropped within %v, in %d views\n%s", victim.name, limit, w.views.count-views, w.statusReport())
	}
	w.run(w.upTo(6 * w.lease))
	looping = false
	w.mustHeal()
	w.checkKept(tenures, victim)
}

// runBriefLife restarts a member and closes it at once, while a guest still relies on a lease from before the restart.
func runBriefLife(w *world) {
	w.form()
	w.run(w.upTo(2 * w.lease))
	victim := w.anyNode()
	victim.crash()
	victim.start()
	w.run(w.upTo(w.lease / 4))
	victim.proc.close(0)
	w.burst()
	w.run(w.lease)
	w.mustHeal()
}

// runAbsence has a member miss two views, in which others leave.
func runAbsence(w *world) {
	w.form()
	dropIncoming(w, w.nodes[w.size-1])
	for _, n := range w.nodes[1:3] {
		n.proc.close(0)
		w.run(w.lease / 8)
	}
	w.heal()
	w.mustHeal()
}

// runBrokenLinks cuts links for good, but none within one quorum. The view must shrink to nodes that
// all reach each other, and stay so, and those nodes must keep their holds.
func runBrokenLinks(w *world) {
	w.form()
	tenures, views, edits := w.tenures(), w.views.count, w.views.inUse.Seeds.Version
	spared := algo.Everyone(w.size)
	for range (w.size - 1) / 2 {
		if fewer := spared.Without(w.anyNode().id); w.canGoOn(fewer) {
			spared = fewer
		}
	}
	for i := range (algo.Everyone(w.size) &^ spared).All() {
		for range 1 + w.rand.IntN(pick(w.rand, 2, 2*w.size)) {
			cutLink(w, w.nodes[i])
		}
	}
	w.run(3 * w.lease)
	var kept algo.Set
	for _, member := range w.views.inUse.Members {
		kept = kept.With(int(member.Name[0] - 'a'))
	}
	for i := range kept.All() {
		if w.net.cut[i]&kept != 0 || !w.settledAs(kept) {
			w.fail("progress", "%s has a dead link, or members that cannot grant\n%s", describe(w.views.inUse), w.statusReport())
		}
		if w.nodes[i].proc.standing.Tenure != tenures[i] {
			w.fail("progress", "%s stayed in the view but lost its holds", w.nodes[i].name)
		}
	}
	edits = w.views.inUse.Seeds.Version - edits // A spare takes the place of a dropped seed in views of their own.
	if changes := w.views.count - views - int(edits); changes > w.size-kept.Len() {
		w.fail("progress", "the view changed %d times to drop %d nodes", changes, w.size-kept.Len())
	}
	w.drain(kept)
	w.heal()
	w.settle(w.formingTime())
}

// runRollout restarts one node at a time with new settings, which apply once all ask for them.
func runRollout(w *world) {
	w.form()
	old := w.views.inUse
	lease := max(pick(w.rand, w.lease/4, w.lease, 2*w.lease), wire.MinLease)
	algorithm := pick(w.rand, wire.RicartAgrawala, wire.TokenRing)
	w.guestsSafe = true
	for _, n := range w.nodes {
		if v := w.views.inUse; v.Lease != old.Lease || v.Algorithm != old.Algorithm {
			w.fail("progress", "the settings changed while %s still ran the old ones", n.name)
		}
		tenures := w.tenures()
		n.config.Lease, n.config.Algorithm = lease, algorithm
		n.proc.close(0)
		if !w.runUntil(3*w.lease, func() bool { return n.proc == nil }) {
			w.fail("progress", "%s did not close", n.name)
		}
		w.settle(w.formingTime())
		w.checkKept(tenures, n)
	}
	if v := w.views.inUse; v.Lease != lease || v.Algorithm != algorithm {
		w.fail("progress", "the settings did not change when all asked for it")
	}
	if w.guestsSafe = false; w.oneIn(2) { // Old leases may still be running.
		w.runStorm(2*w.lease, isolate, isolate)
		w.mustHeal()
	} else if !w.runUntil(2*w.lease, func() bool { return w.views.inUse.Wait == lease }) {
		w.fail("progress", "drops still wait for the old lease")
	}
}

// runContention has every node ask for one name again and again, with no faults. All must get their turn.
func runContention(w *world) {
	w.idle = true
	w.form()
	w.holds.fair = true
	readers := pick(w.rand, 0, 2)
	for _, n := range w.nodes {
		var again func(left int)
		again = func(left int) {
			c := n.proc.begin(locks.Spec{Name: lockNames[0], Shared: w.oneIn(readers)}, w.upTo(10*w.latency))
			if left > 0 {
				c.then = func() { again(left - 1) }
			}
		}
		n.proc.later(w.upTo(w.latency), func() { again(12) })
	}
	w.run(time.Duration(100*w.size) * w.latency)
	w.finish(w.living())
	w.holds.fair = false
}
