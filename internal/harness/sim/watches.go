package sim

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// A query is an inspection or a watch.
type query struct {
	locks.Query
	p       *process
	name    string
	watch   bool
	began   time.Duration
	overdue wire.Time // overdue is the time from which an inspection may lack any member's answer.
}

// inspect asks the cluster who holds what, which must disturb nothing.
func (p *process) inspect(name string) {
	patience := p.w.lease / 4
	l := &query{p: p, name: name, began: p.w.now, overdue: p.clock() + patience}
	l.Observer = l
	p.stepLocks(func() { p.locker.Inspect(&l.Query, name, patience) })
}

// watch follows a name, in place of the one that the process has followed so far.
func (p *process) watch(name string) {
	old := p.watching
	l := &query{p: p, name: name, watch: true, began: p.w.now}
	l.Observer, p.watching = l, l
	p.stepLocks(func() {
		if p.locker.Watch(&l.Query, name); old != nil {
			p.locker.EndQuery(&old.Query)
		}
	})
}

// Changed checks a report that did not wait for all members. It must list each hold of the view that has lasted
// throughout the query (I1).
func (l *query) Changed() {
	p, r := l.p, l.Report()
	mayLackHolders := r.Alone || r.Cut || len(r.Silent) > 0 && (l.watch || p.clock() >= l.overdue)
	if p.guest != nil || mayLackHolders {
		return
	}
	for _, n := range p.w.nodes {
		if n.proc == nil || n.proc.locks.View() == nil || n.proc.locks.View().ViewID != p.locks.View().ViewID {
			continue
		}
		// On the ring, only the home's guess says who has a slot of a semaphore. So a member that is listed as silent may have one.
		coversSlots := !l.watch && (p.locks.View().Algorithm != wire.TokenRing || !slices.Contains(r.Silent, n.name))
		for _, c := range n.proc.calls {
			heldThroughout := c.State() == locks.Held && c.granted < l.began && c.valid()
			covered := slices.Contains(c.names(), l.name) && (c.Limit == 0 || coversSlots)
			listed := slices.ContainsFunc(r.Entries, func(e locks.Entry) bool { return e.Fence == c.Fence() })
			if heldThroughout && covered && !listed {
				p.w.fail("inspection", "%s has not waited to hear that %s holds %v", p.name, n.name, c)
			}
		}
	}
}

// checkWatches checks that each watch sees a hold begin and end, whatever faults came before (I2).
func (w *world) checkWatches(nodes algo.Set) {
	name := w.anyName()
	var watchers []*process
	for i, n := range slices.Concat(w.nodes, w.guests) {
		p, isGuest := n.proc, i >= len(w.nodes)
		running := p != nil && !p.closing && (isGuest || nodes.Has(i))
		if running && p.watching != nil && p.watching.name == name {
			watchers = append(watchers, p)
		}
	}
	if watchers == nil || w.backlog != 0 { // A queue that is shrunk to overflow has no room for even one holder.
		return
	}
	for _, p := range watchers { // A guest gives each silent address a second, however short the lease.
		if p.guest != nil && !w.runUntil(w.finishingTime(), p.guest.CanGrant) {
			w.fail("progress", "%s finds no host: %s", p.name, p.guest.Report().Why)
		}
	}
	var c *call
	mustSee := func(what string) {
		var blind *process
		if !w.runUntil(8*w.lease, func() bool {
			for _, blind = range watchers {
				r := blind.watching.Report()
				if c == nil || c.State() == locks.Waiting || r == nil || r.Alone {
					return false
				}
				if held := c.State() == locks.Held; held != (len(r.Entries) > 0) || held && r.Entries[0].Fence != c.Fence() {
					return false
				}
			}
			return true
		}) {
			w.fail("watch", "%s does not see that a hold of %s has %s, but %+v", blind.name, name, what, blind.watching.Report())
		}
	}
	p := w.nodes[nodes.First()].proc
	p.later(0, func() { c = p.begin(locks.Spec{Name: name}, wire.Never) })
	mustSee("begun")
	p.later(0, func() { c.end() })
	w.finish(nodes)
	mustSee("ended")
	w.Marks.Hit("sim: a watch sees a hold begin and end")
}
