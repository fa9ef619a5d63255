package membership

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// This file chooses each view's fence base, by rules N1 to N3.
//
// A view may use only fences that are below the saved floor of half of the seeds. Founders include one of those
// seeds, so the next cluster starts above them whatever the clocks say. A node keeps its floor well ahead of the
// fences in use, so that it rarely has to write.

const (
	// latestBase, in the year 2096, keeps a wall clock that has gone wild from using up the fences.
	latestBase = 4e18

	// catchUpAfter is the least by which the wall clock must be ahead of the fences for a view to be worth taking.
	catchUpAfter = 5 * time.Minute
)

// wallClock returns the time in nanoseconds since 1970, as a fence base.
func (e *env) wallClock() int64 { return min(max(e.cfg.Wall(), 1), latestBase) }

// headroom returns how far a floor is kept ahead of the fences in use: about 60 views at the default lease. Founders
// wait at least as many nanoseconds, so that a base which comes from a floor is not ahead of the wall clock.
func headroom(v *wire.View) int64 { return int64(max(v.Lease, meetingTime)) }

// fullFloor returns the floor that leaves the full headroom above a view with the given base.
func fullFloor(v *wire.View, base int64) int64 { return base + wire.FenceRange + headroom(v) }

// withFences completes a proposal whose View.Base is the lowest base that will do, and whose View.Reserved is the
// floor that the members were asked to save. It moves the base up as far as the saved floors allow. It returns nil
// while too few floors cover even the lowest base.
func withFences(g *group, p *wire.Proposal) *wire.Proposal {
	next := *p.View
	wanted := next.Reserved - fullFloor(g.view, 0)
	next.Reserved = savedFloor(g)
	next.Base = max(next.Base, min(wanted, next.Reserved-wire.FenceRange-headroom(g.view)/2))
	if next.Base+wire.FenceRange > next.Reserved {
		g.cfg.Marks.Hit("membership: a view waited for its fences to be reserved")
		return nil
	}
	return &wire.Proposal{View: &next, Consent: p.Consent}
}

// noteFloors records the floors that the members say they have saved. A floor stays on its disk when the member
// crashes or a later write fails, and the view that drops such a member may depend on it.
func noteFloors(g *group) {
	for i := range g.those(func(s *wire.Status) bool { return s.Disk == wire.Saved }).All() {
		g.floors[i] = max(g.floors[i], g.statusOf(i).Memory.Floor)
	}
}

// savedFloor returns the highest floor that half of the seeds are known to have saved. With no list of seeds, a
// quorum must have.
func savedFloor(g *group) int64 {
	enough := func(members algo.Set) bool {
		return g.halfOfList(members) && (g.view.Seeds.Expect > 0 || g.view.Quorum(members))
	}
	best := g.view.Reserved
	for _, floor := range g.floors {
		var covering algo.Set
		for i, saved := range g.floors {
			if saved >= floor {
				covering = covering.With(i)
			}
		}
		if floor > best && enough(covering) {
			best = floor
		}
	}
	return best
}

// clockRanAhead is rule N3. It reports whether a cluster with no disk should take a view just to catch up with the
// wall clock, which may have been behind when the cluster was founded. Age is how long this node had been in the
// cluster when the view began, so such views come at ever longer intervals.
func clockRanAhead(g *group, age time.Duration) bool {
	settled := g.now >= g.since+10*g.view.Lease
	return !g.cfg.Disk && settled && g.wallClock()-g.view.Base >= int64(max(age, catchUpAfter))
}
