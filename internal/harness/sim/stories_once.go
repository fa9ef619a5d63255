package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
)

var (
	onceFaultStory   = story{name: "once with faults", minNodes: 3, script: runOnceWithFaults, adjust: planOnce}
	onceRolloutStory = story{name: "once in a rollout", minNodes: 2, script: runOnceInARollout, adjust: planOnce}
	onceTickStory    = story{name: "once each tick", script: runOnceEachTick, adjust: planOnce}
)

func planOnce(p *plan, r *rand.Rand) {
	p.expect, p.founders, p.numGuests = p.size, p.size, pick(r, 0, 2)
}

// beginOnceStory forms a cluster in which the story makes all the calls.
func (w *world) beginOnceStory() {
	w.idle, w.once.strict = true, true
	w.form()
	w.run(w.lease) // The guests find their hosts.
}

// callOnce has some of the programs call Once at about the same time. One call in cancels soon gives up.
func (w *world) callOnce(name string, window time.Duration, cancels int) {
	for _, n := range slices.Concat(w.nodes, w.guests) {
		p := n.proc
		if p == nil || w.oneIn(3) {
			continue
		}
		p.later(w.upTo(2*w.latency), func() {
			if p.closing {
				return
			}
			c := p.begin(locks.Spec{Name: name, Try: true, Window: window}, w.upTo(4*w.latency))
			if w.oneIn(cancels) {
				p.later(w.upTo(8*w.latency), c.end)
			}
		})
	}
}

// callAgain calls for each of the first so many names, whose windows outlast the story.
func (w *world) callAgain(names int) {
	for i := range names {
		w.callOnce(fmt.Sprint(tick, i), 1000*w.lease, 0)
	}
}

// runOnceWithFaults hits one process while a window is being granted, and lets the cluster recover, several times.
func runOnceWithFaults(w *world) {
	w.beginOnceStory()
	for round := range 4 {
		w.callAgain(round + 1)
		w.run(w.upTo(pick(w.rand, 4*w.latency, 12*w.latency)))
		if w.numGuests > 0 && w.oneIn(3) {
			pick(w.rand, resetConns, cutOffGuest, cutOffGuest, pause, kill)(w, pick(w.rand, w.guests...))
		} else {
			pick(w.rand, closeNode, crash, restart, isolate, isolate, pause)(w, w.anyNode())
		}
		w.run(w.upTo(3 * w.lease))
		w.callAgain(round + 1)
		w.run(w.upTo(w.lease))
		w.heal()
		for _, n := range w.guests {
			n.startGuest()
		}
		w.run(3 * w.lease) // A pause ends.
		w.mustHeal()
		w.finish(w.living())
		w.run(w.lease / 2)
	}
}

// runOnceInARollout replaces every member, each as soon as the one before it can grant.
func runOnceInARollout(w *world) {
	w.beginOnceStory()
	for i, n := range w.nodes {
		w.callOnce(fmt.Sprint(tick, i), 1000*w.lease, 0)
		w.run(w.upTo(12 * w.latency))
		n.proc.close(0)
		if !w.runUntil(3*w.lease, func() bool { return n.proc == nil }) {
			w.fail("progress", "%s did not close", n.name)
		}
		w.mustHeal()
	}
	w.callAgain(w.size)
	w.run(w.lease)
}

// runOnceEachTick calls for one name at each tick of a healthy cluster. Each tick must run, unless all of its callers
// give up, so neither the window before it nor a caller that gives up may keep anybody out.
func runOnceEachTick(w *world) {
	w.beginOnceStory()
	for range 6 {
		before := len(w.once.calls[tick])
		w.callOnce(tick, w.lease*3/4, pick(w.rand, 0, 2))
		w.run(w.lease)
		calls := w.once.calls[tick][before:]
		ran := slices.ContainsFunc(calls, func(c *call) bool { return c.Fence() != 0 })
		if i := slices.IndexFunc(calls, func(c *call) bool { return !c.gaveUp() }); i >= 0 && !ran {
			w.fail("once", "%s skips the tick at %v", calls[i].p.name, calls[i].began)
		}
	}
}
