package sim

import (
	"math/rand/v2"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// failingDisksStory has so few fences in a view that the cluster soon uses up those that it has reserved.
var failingDisksStory = story{name: "failing disks", script: runFailingDisks, adjust: func(p *plan, _ *rand.Rand) {
	p.disks, p.fenceRange, p.numGuests = 1, uint64(40+20*p.size*p.size), 0
	p.lease = wire.MinLease
	p.latency, p.longest = p.lease/1000, p.lease
}}

// runFailingDisks breaks every disk while views change. No fence may go beyond what was saved before (rule N1), so the
// fences must still rise after a power cut.
func runFailingDisks(w *world) {
	w.idle = true
	w.form()
	for _, n := range w.nodes {
		n.diskBroken = wire.Never
	}
	end := w.now + 6*w.lease
	var again func()
	again = func() {
		if w.now < end {
			w.anyNode().proc.begin(locks.Spec{Name: lockNames[0]}, w.upTo(w.latency)).then = again
		}
	}
	again()
	w.run(end - w.now)
	for _, n := range w.nodes {
		n.crash()
		n.diskBroken = 0
	}
	w.idle = false
	w.mustHeal()
	w.burst()
}
