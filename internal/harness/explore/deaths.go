package explore

import (
	"slices"
	"strings"
)

// die stops member i, and loses its messages in flight. The member keeps its claim until it is dropped.
//
// die also records which claims are allowed to wait for the dead member. They are the claims on a name that it has used
// and not yet returned, and the claims that were waiting when it died. Every name may wait for it if it is always
// named. That is the case while any member is in textbook mode, if it has no cache, and before it has reported, unless
// it is new in the view.
func (r *run) die(i int) {
	m := &r.members[i]
	unheard := slices.ContainsFunc(r.network[:r.inFlight], func(l envelope) bool { return l.link.from() == i })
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
			!done && (used[name] || swamped) || unheard && reports || r.tokenMayNeed(i, name, used[name])
	}
	for j := range r.members {
		if other := &r.members[j]; other.waits && (used[r.claim(j).name] || swamped || reports) {
			other.stalled = true
		}
	}

	m.dead, m.timers = true, 0
	r.inFlight = uint16(len(slices.DeleteFunc(r.network[:r.inFlight], func(l envelope) bool {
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

// tokenMayNeed reports whether the token of a name may depend on member i, although i no longer uses the name. That is
// so if i is the name's home, if two other members claim the name and so may send Wants round the ring, or if an
// earlier Want may still be in flight.
func (r *run) tokenMayNeed(i, name int, used bool) bool {
	home, ring, claimants := r.machines.algorithm.Home, r.ring(r.members[i].view), 0
	for j, script := range r.scripts {
		if j != i && slices.ContainsFunc(script, func(c claim) bool { return c.name == name }) {
			claimants++
		}
	}
	asked := used && (r.inFlight > 0 || r.machines.states[r.members[i].state].Busy > 0)
	return home != nil &&
		(claimants > 1 || asked || home(strings.Split(ring, ""), strings.IndexByte(ring, memberNames[i]), lockNames[name:name+1]))
}
