package membership

import (
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/internal/wire"
)

// warnings watches for more seeds than Expect, which is the one setting that the rules cannot make safe.
type warnings struct {
	*env
	peers *peerTable

	tooMany stopwatch
	logged  bool
}

// review logs too many seeds once, when that has lasted longer than a step of a rollout does.
func (w *warnings) review() {
	seeds, expect := w.countSeeds()
	lasting := w.tooMany.held(&w.schedule, seeds > expect, w.timing.lease())
	if lasting && !w.logged {
		if warning := w.tooManySeeds(); warning != "" {
			w.cfg.Marks.Hit("membership: more seeds than Expect")
			w.emit(wire.Trouble, warning)
		}
	}
	w.logged = lasting
}

// countSeeds returns how many seeds this node hears, itself included, and the lowest Expect among them.
func (w *warnings) countSeeds() (seeds, expect int) {
	w.eachSeed(func(s *wire.Status) {
		if seeds++; seeds == 1 || s.Expect < expect {
			expect = s.Expect
		}
	})
	return seeds, expect
}

func (w *warnings) eachSeed(f func(*wire.Status)) {
	visit := func(s *wire.Status) {
		if isSeed(s) && !s.Retiring && !s.Closing {
			f(s)
		}
	}
	visit(w.status)
	for _, p := range w.peers.all {
		if p.heard {
			visit(p.status)
		}
	}
}

// tooManySeeds returns the warning, or "".
func (w *warnings) tooManySeeds() string {
	var names []string
	w.eachSeed(func(s *wire.Status) { names = append(names, s.Name) })
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if _, expect := w.countSeeds(); len(names) > expect {
		return fmt.Sprintf("%d nodes have an Expect (%s), but Expect is %d, so a restart during a network split could give a lock two holders; "+
			"set Expect to %d on all of them, or to 0 on all but %d", len(names), some(names), expect, len(names), expect)
	}
	return ""
}
