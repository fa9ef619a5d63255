package membership

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// admission decides which free nodes a leader lets into the next view (rule V2). It outlasts views.
type admission struct {
	*env
	peers *peerTable
	flaps map[string]flap      // By name.
	ready map[uint64]wire.Time // By incarnation: since when each candidate has been linked to every member.
}

// A flap is the record of a name that has lately been dropped against its will.
type flap struct {
	drops   int       // How many times in a row, each soon after it was admitted.
	expires wire.Time // When the record is forgotten.
}

// newcomers returns the free nodes to admit: those that are linked to every member and to each other, and have been
// for as long as their record demands. Every member must be heard.
func (a *admission) newcomers(g *group) []*wire.Status {
	var chosen []*wire.Status
	var ready map[uint64]wire.Time
	for _, p := range a.peers.all {
		s := p.status
		if !p.heard || !admissible(g, s) {
			continue
		}
		since, known := a.ready[s.Incarnation]
		if !known {
			since = a.now
		}
		if ready == nil {
			ready = map[uint64]wire.Time{}
		}
		ready[s.Incarnation] = since
		clashes := func(other *wire.Status) bool { return other.Name == s.Name || !linked(s, other) }
		switch {
		case !a.await(since + a.probation(s.Name)):
			a.cfg.Marks.Hit("membership: a flapping node had to wait")
		case len(g.view.Members)+len(chosen) < algo.MaxMembers && !slices.ContainsFunc(chosen, clashes):
			chosen = append(chosen, s)
		}
	}
	a.ready = ready
	return chosen
}

// wantsToJoin reports whether a node is free, and may take part in a view.
func wantsToJoin(s *wire.Status) bool { return s.Phase == wire.Free && takesPart(s) }

// takesPart reports whether a node is neither closing nor missing from its roster.
func takesPart(s *wire.Status) bool { return !s.Closing && (s.Roster == nil || s.Roster.Listed) }

func admissible(g *group, s *wire.Status) bool {
	if !wantsToJoin(s) {
		return false
	}
	for i, member := range g.view.Members {
		if member.Name == s.Name || member.Incarnation == s.Incarnation || !linked(s, g.statusOf(i)) {
			return false
		}
	}
	return true
}

func linked(a, b *wire.Status) bool {
	return slices.Contains(a.Hears, b.Incarnation) && slices.Contains(b.Hears, a.Incarnation)
}

// onView updates the records for a change of view. The group is the one before, or nil if this node had none.
func (a *admission) onView(g *group, next *wire.View) {
	for name, f := range a.flaps {
		if a.now >= f.expires {
			delete(a.flaps, name)
		}
	}
	if g == nil {
		return
	}
	for i := range (leavers(g.view, next) &^ g.consent).All() {
		name := g.view.Members[i].Name
		a.flaps[name] = flap{drops: a.flaps[name].drops + 1, expires: a.now + 60*next.Lease}
	}
	for i := range leavers(next, g.view).All() {
		if f, ok := a.flaps[next.Members[i].Name]; ok {
			a.flaps[next.Members[i].Name] = flap{drops: f.drops, expires: a.now + 10*next.Lease}
		}
	}
}

// probation returns how long a node must stay in reach before it is admitted: no time after one drop, half a lease
// after two, and then twice as long each time, up to eight leases.
func (a *admission) probation(name string) time.Duration {
	f := a.flaps[name]
	if f.drops < 2 || a.now >= f.expires {
		return 0
	}
	return a.timing.lease() / 2 << min(f.drops-2, 4)
}
