package guests

import (
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
)

// Watch asks the host to watch. Like a wait, the call moves from host to host.
func (g *Guest) Watch(q *locks.Query, name string) {
	e := g.add(Call{Inspect: true, Watch: true, Spec: locks.Spec{Name: name}})
	e.query, g.byQuery[q] = q, e
	g.mind(e, 2*locks.InspectTimeout)
}

// mind tells a watcher when there is no host that could know of a change. The next host reports afresh.
func (g *Guest) mind(e *errand, after time.Duration) {
	g.arm(e, g.now+after, func() {
		if last := e.query.Report(); !g.CanGrant() && (last == nil || !last.Alone) {
			e.query.Answer(&locks.Report{Alone: true})
			if e.visit != nil {
				g.withdraw(e)
			}
		}
		g.mind(e, g.lease/4)
	})
}
