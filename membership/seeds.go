package membership

import (
	"slices"

	"github.com/peerlock/peerlock/internal/wire"
)

// A seedEditor is rule S5. It decides the next change to a cluster's list of seeds.
//
// A change adds one name, removes one name, or moves Expect by one. A majority of one list then always has a node in
// common with half of the next. The caller makes a change only when half of
// the seeds have saved the one before, so founders never remember a list that is more than one change old.
type seedEditor struct {
	list    wire.SeedList
	members []*wire.Status // The members that stay for the next view.
}

// next returns the list with one change, or as it is if none is needed or none is safe.
func (e seedEditor) next() wire.SeedList {
	l, target, spare := e.list, e.target(), e.spare()
	changed := func(expect int, names []string) wire.SeedList {
		return wire.SeedList{Generation: l.Generation, Version: l.Version + 1, Expect: expect, Names: names}
	}
	hasRoom := len(l.Names) < l.Expect
	switch {
	case l.Joining != "" && e.member(l.Joining) != nil:
		return changed(l.Expect, l.Names)
	case l.Joining != "":
		return changed(1, without(l.Names, l.Joining))
	case l.Expect == 1 && target == 0:
		return changed(0, nil)
	case hasRoom && target < l.Expect:
		return changed(l.Expect-1, l.Names)
	case hasRoom && spare != "":
		return changed(l.Expect, with(l.Names, spare))
	case l.Expect < min(target, 2) && spare != "": // So short a list must grow by a name and a place at once.
		next := changed(l.Expect+1, with(l.Names, spare))
		if next.Expect == 2 {
			next.Joining = spare
		}
		return next
	}
	if raised := changed(l.Expect+1, l.Names); target > l.Expect && e.works(raised) {
		return raised
	}
	name, replaceable := e.leastNeeded()
	if wanted := target < l.Expect || replaceable && spare != ""; !wanted {
		return l
	}
	shorter := changed(l.Expect, without(l.Names, name))
	if l.Expect == 2 { // One name is no majority of two, so the list must shrink by a name and a place at once.
		shorter.Expect = 1
	}
	if e.works(shorter) {
		return shorter
	}
	return l
}

func with(names []string, name string) []string {
	return slices.Sorted(slices.Values(append(slices.Clone(names), name)))
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}

// target returns the Expect that the list should move towards.
func (e seedEditor) target() int {
	var seeds, least, most int
	for _, s := range e.members {
		if s.Expect > 0 {
			if seeds++; seeds == 1 || s.Expect < least {
				least = s.Expect
			}
			most = max(most, s.Expect)
		}
	}
	switch {
	case seeds == 0 && slices.ContainsFunc(e.members, func(s *wire.Status) bool { return s.Roster != nil }):
		return 0
	case seeds == 0:
		return e.list.Expect
	case most == 1 && e.loneSeedRetires():
		return 2 // The only seed cannot be removed before its successor is listed.
	}
	return min(max(seeds, least), most) // While the seeds disagree, as in a rollout, their number decides.
}

func (e seedEditor) loneSeedRetires() bool {
	if len(e.list.Names) != 1 || e.spare() == "" {
		return false
	}
	s := e.member(e.list.Names[0])
	return s != nil && s.Retiring
}

// spare returns the name of a member that could be listed and is not, or "". A seed comes before a node with a roster.
func (e seedEditor) spare() string {
	var best *wire.Status
	for _, s := range e.members {
		if canBeListed(s) && !e.list.Has(s.Name) && (best == nil || best.Expect == 0 && s.Expect > 0) {
			best = s
		}
	}
	if best == nil {
		return ""
	}
	return best.Name
}

// actsAsSeed reports whether a node's acknowledgements can count for rule S1. Those of a node with a roster can, so
// that a cluster can go from Expect to a roster one node at a time.
func actsAsSeed(s *wire.Status) bool { return s.Expect > 0 || s.Roster != nil }

// canBeListed reports whether a node can take a place in the list.
func canBeListed(s *wire.Status) bool {
	return actsAsSeed(s) && !s.Retiring && !s.Closing && s.Disk != wire.CannotSave
}

// leastNeeded returns the listed name that is the best to remove, and whether a spare should take its place.
func (e seedEditor) leastNeeded() (name string, replaceable bool) {
	const absent, unfit, notSeed, seed = 0, 1, 2, 3
	lowest := seed
	for _, listed := range e.list.Names {
		need := seed
		switch s := e.member(listed); {
		case s == nil:
			need = absent
		case !canBeListed(s):
			need = unfit
		case s.Expect == 0:
			need = notSeed
		}
		if need <= lowest {
			name, lowest = listed, need
		}
	}
	return name, lowest <= unfit
}

// works reports whether the members could renew a lease under a list, and whether it has enough names to found a cluster.
func (e seedEditor) works(l wire.SeedList) bool {
	var present int
	for _, s := range e.members {
		if l.Has(s.Name) && s.Disk != wire.CannotSave {
			present++
		}
	}
	return l.Renews(present) && l.Founds(len(l.Names))
}

func (e seedEditor) member(name string) *wire.Status {
	if i := slices.IndexFunc(e.members, func(s *wire.Status) bool { return s.Name == name }); i >= 0 {
		return e.members[i]
	}
	return nil
}
