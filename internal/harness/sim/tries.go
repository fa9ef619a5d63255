package sim

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// anyTry makes a try for more than a plain lock.
func anyTry(w *world) locks.Spec {
	return pick(w.rand,
		locks.Spec{Name: w.anyName(), Shared: true, Try: true},
		locks.Spec{Names: []string{w.anyName(), w.anyName()}, Try: true},
		locks.Spec{Name: semaphore, Limit: pick(w.rand, 1, 2, 2, 3), Try: true})
}

// A tryCheck makes calls for names that nobody else uses, and keeps their holds until it ends.
type tryCheck struct {
	w     *world
	nodes algo.Set
	views int // views is how many views there had been when the check began.
	calls []*call
}

// checkTries checks for each kind of lock that a try is granted what is free, and is refused what is taken.
func (w *world) checkTries(nodes algo.Set) {
	w.run(w.propagation())
	t := &tryCheck{w: w, nodes: nodes, views: w.views.count}
	tryRead, trySlot := locks.Spec{Name: "try/read", Shared: true, Try: true}, locks.Spec{Name: "try/pool", Limit: 3, Try: true}
	tryAll := locks.Spec{Names: []string{"try/a", "try/b"}, Try: true}

	t.expect(locks.Held, t.start(t.anyProcess(), locks.Spec{Name: tryRead.Name, Shared: true}, tryRead),
		t.start(t.anyProcess(), tryRead, trySlot), t.start(t.anyProcess(), trySlot, trySlot, tryAll))
	p := t.anyProcess()
	t.start(p, locks.Spec{Name: "try/b", Shared: true}, locks.Spec{Name: trySlot.Name, Limit: trySlot.Limit}) // These wait.
	tryAll.Names, tryRead.Name = []string{"try/0", "try/b"}, "try/b"
	t.expect(locks.Refused, t.start(p, tryRead, trySlot), t.start(t.anyProcess(), tryRead, trySlot, tryAll))

	for _, c := range slices.Backward(t.calls) {
		c.p.later(0, c.end)
	}
	w.finish(nodes)
}

func (t *tryCheck) anyProcess() *process {
	return t.w.nodes[pick(t.w.rand, slices.Collect(t.nodes.All())...)].proc
}

// start makes some calls at once, and returns them.
func (t *tryCheck) start(p *process, specs ...locks.Spec) (calls []*call) {
	p.later(0, func() {
		for _, spec := range specs {
			calls = append(calls, p.begin(spec, wire.Never))
		}
	})
	t.w.runUntil(8*t.w.lease, func() bool { return calls != nil })
	t.calls = append(t.calls, calls...)
	return calls
}

// expect checks that each call is answered, and gets the given state unless a fault has interfered.
func (t *tryCheck) expect(want locks.State, groups ...[]*call) {
	w := t.w
	for _, c := range slices.Concat(groups...) {
		if !w.runUntil(8*w.lease, func() bool { return c.State() != locks.Waiting }) && c.Try {
			w.fail("tries", "%s still waits for %v\n%s", c.p.name, c, w.statusReport())
		}
		if c.State() != want && !t.disturbed() {
			w.fail("tries", "%s %s %v, but should be one that %s it", c.p.name, stateNames[c.State()], c, stateNames[want])
		}
	}
}

// disturbed reports whether the view has changed or a lease has lapsed, as may happen after a storm.
func (t *tryCheck) disturbed() bool {
	return t.w.views.count != t.views || slices.ContainsFunc(t.calls, func(c *call) bool {
		return c.State() == locks.NoQuorum || c.Fence() != 0 && !c.valid()
	})
}
