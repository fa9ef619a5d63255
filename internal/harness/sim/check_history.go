package sim

import (
	"slices"

	"github.com/peerlock/peerlock/internal/core/history"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// checkHistory is for a cluster whose work has stopped. No member may then show a hold as going on (H1 to H3).
func (w *world) checkHistory() {
	w.idle = true
	w.run(w.lease + locks.Long)
	for i := range w.living().All() {
		if p := w.nodes[i].proc; p == nil || p.locks.Meter().Held > 0 {
			return
		}
	}
	for i := range w.living().All() {
		p, q := w.nodes[i].proc, &locks.Query{}
		p.stepLocks(func() { p.locks.History(q, history.Filter{Within: wire.Never / 8}, locks.InspectTimeout) })
		if !w.runUntil(2*locks.InspectTimeout+w.lease, func() bool { return q.Report() != nil || p.dead }) {
			w.fail("history", "%s has no history after its timeout", p.name)
		}
		if r := q.Report(); r != nil && !r.Alone && r.Silent == nil {
			if open := slices.IndexFunc(r.History.Records, func(r history.Record) bool { return r.Stage == history.Open }); open >= 0 {
				w.fail("history", "%s shows a hold that has ended as going on: %+v", p.name, r.History.Records[open])
			}
		}
	}
}
