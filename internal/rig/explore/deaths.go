package explore

import (
	"slices"
	"strings"
)

// die silences member i, and loses what it has sent. It keeps its claim until it is dropped.
//
// This is where the explorer says who may wait for it: the claims on a name that it has used and not
// yet given back, and those that were under way when it did. It has a part in every name if it is named
// always, which is so while a member follows the paper, if it has no cache, and before its ready unless it is new.
func (r *run) die(i int) {
	m := &r.members[i]
	unheard := slices.ContainsFunc(r.mail[:r.letters], func(l letter) bool { return l.link.from() == i })
	done := !m.waits && !m.holds && m.timers == 0 && !unheard

	reports := m.view == 2 && has(r.ring(1), i)

	var used [len(lockNames)]bool
	for k, c := range r.scripts[i] {
		if k < int(m.done) || k == int(m.done) && (m.waits || m.holds) {
			used[c.name] = true
		}
	}
	swamped := r.Cache == 0 && slices.Contains(used[:], true)
	for name := range used {
		r.stalled[name] = r.stalled[name] || r.Textbook != "" ||
			!done && (used[name] || swamped) || unheard && reports || r.onItsWay(i, name, used[name])
	}
	for j := range r.members {
		if other := &r.members[j]; other.waits && (used[r.claim(j).name] || swamped || reports) {
			other.stalled = true
		}
	}

	m.dead, m.timers = true, 0
	r.letters = uint16(len(slices.DeleteFunc(r.mail[:r.letters], func(l letter) bool {
		return l.link.from() == i || l.link.to() == i
	})))
}

// stalls reports whether claims on a name may be waiting for a dead member, or behind one that does.
func (r *run) stalls(name int) bool {
	for i := range r.members {
		if r.members[i].stalled && r.claim(i).name == name {
			return true
		}
	}
	return r.stalled[name]
}

// onItsWay reports whether the token of a name may depend on member i although i is done with it: if i is its
// home, if two others claim it and so may ask round the ring, or if a want from its own time may be under way.
func (r *run) onItsWay(i, name int, used bool) bool {
	home, ring, claimants := r.machines.algorithm.Home, r.ring(r.members[i].view), 0
	for j, script := range r.scripts {
		if j != i && slices.ContainsFunc(script, func(c claim) bool { return c.name == name }) {
			claimants++
		}
	}
	asked := used && (r.letters > 0 || r.machines.states[r.members[i].state].Busy > 0)
	return home != nil &&
		(claimants > 1 || asked || home(strings.Split(ring, ""), strings.IndexByte(ring, memberNames[i]), lockNames[name:name+1]))
}
