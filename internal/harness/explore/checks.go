package explore

import (
	"fmt"
	"strings"

	"github.com/peerlock/peerlock/internal/algo"
)

func (r *run) fail(format string, args ...any) {
	if r.failure == nil {
		r.failure = fmt.Errorf(format, args...)
	}
}

// asks reports whether a message of this kind tells its receiver that the sender waits for it.
func asks(kind algo.Kind) bool { return kind == algo.Request || kind == algo.Recall }

// rivals returns the other members whose claims conflict with that of member i.
func (r *run) conflicting(i int) (waiting, holding algo.Set) {
	c := r.claim(i)
	for j := range r.members {
		switch {
		case j == i || !c.conflicts(r.claim(j)):
		case r.members[j].holds:
			holding = holding.With(j)
		default:
			waiting = waiting.With(j)
		}
	}
	return waiting, holding
}

func (r *run) noteConflicts(i int) {
	waiting, holding := r.conflicting(i)
	r.members[i].hadConflict = r.claim(i).try && waiting|holding != 0
	for j := range waiting.All() {
		r.members[j].hadConflict = r.claim(j).try
	}
}

func (r *run) noteArrival(l link, msg *algo.Message) {
	m := &r.members[l.from()]
	if asks(msg.Kind) && !msg.Try && m.waits && m.view == l.view() && uint64(m.stamp) == msg.Stamp.Time {
		m.reached |= 1 << l.to()
	}
}

// noteRelease records the end of a hold, unless a new view will order it before all later grants.
func (r *run) noteRelease(i int) {
	m := &r.members[i]
	if m.view == r.newest[r.claim(i).name] {
		hold := holds(1) << (i*maxClaims + int(m.done))
		r.ended |= hold
		m.knows |= hold
	}
}

// endedAgainst returns the ended holds that conflict with c.
func (r *run) endedAgainst(c claim) (against holds) {
	for bit := range algo.Set(r.ended).All() {
		if c.conflicts(r.scripts[bit/maxClaims][bit%maxClaims]) {
			against |= 1 << bit
		}
	}
	return against
}

// forgetEnded drops the ended holds of a name. It is called when a later event is ordered after all of them.
func (r *run) forgetEnded(name int) {
	r.ended &^= r.endedAgainst(claim{name: name, mode: algo.Exclusive})
	for i := range r.members {
		r.members[i].knows &= r.ended
	}
	for i := range r.inFlight {
		r.network[i].knows &= r.ended
	}
}

func (r *run) checkAnswer(i int, name string) bool {
	ok := r.members[i].waits && r.claim(i).lockName() == name
	if !ok {
		r.fail("contract: %c gets an answer for %s, and does not wait for one", memberNames[i], name)
	}
	return ok
}

// checkGrant checks a grant to member i. A grant is cached if it needed no message.
func (r *run) checkGrant(i int, cached bool) {
	c := r.claim(i)
	waiting, holding := r.conflicting(i)
	if holding != 0 {
		r.fail("exclusion: %c is granted what %c holds", memberNames[i], memberNames[holding.First()])
	}
	r.checkOrder(i)
	for j := range waiting.All() {
		if r.members[j].view == r.members[i].view {
			r.checkOvertaking(i, j, cached && c.mode == algo.Shared)
		}
	}
	r.settled[c.name] = true
}

func (r *run) checkOrder(i int) {
	m, c := &r.members[i], r.claim(i)
	if m.view > r.newest[c.name] {
		r.newest[c.name] = m.view
		r.forgetEnded(c.name)
	}
	if c.mode == algo.Exclusive && m.view < r.newest[c.name] {
		r.fail("order: %c writes in the first view after a grant in the second", memberNames[i])
	}
	against := r.endedAgainst(c)
	if against&^m.knows != 0 || against != 0 && m.view < r.newest[c.name] {
		r.fail("order: %c is granted %s, and has not heard from an earlier holder", memberNames[i], c.lockName())
	}
	if c.mode == algo.Exclusive {
		r.forgetEnded(c.name)
	}
}

// checkOvertaking checks the fairness of a grant to member i while j waits. The readsAgain argument is true for a
// repeated read, which does not need the token.
func (r *run) checkOvertaking(i, j int, readsAgain bool) {
	m, waiter := &r.members[i], &r.members[j]
	older := m.stamp != 0 && (m.stamp < waiter.stamp || m.stamp == waiter.stamp && r.precedes(i, j))
	if waiter.reached>>i&1 == 1 && !older {
		r.fail("fairness: %c overtakes %c, whose older request has reached it", memberNames[i], memberNames[j])
	}
	if waiter.lapping && !readsAgain {
		if waiter.passedBy>>i&1 == 1 {
			r.fail("fairness: the token serves %c twice while %c waits", memberNames[i], memberNames[j])
		}
		waiter.passedBy |= 1 << i
	}
}

func (r *run) checkRefusal(i int) {
	waiting, holding := r.conflicting(i)
	switch c := r.claim(i); {
	case !c.try:
		r.fail("contract: %c is refused, and did not try", memberNames[i])
	case !r.members[i].hadConflict:
		r.fail("tries: %c is refused, and had no rival", memberNames[i])
	case waiting|holding == 0 && !r.settled[c.name] && c.mode == algo.Exclusive:
		r.fail("tries: %c is refused, as were all its rivals", memberNames[i])
	}
}

// checkWorld runs after every step.
func (r *run) checkWorld() {
	for i := range r.members {
		m := &r.members[i]
		s := &r.machines.states[m.state]
		if m.holds && m.contended != s.contended[r.claim(i).name] {
			r.fail("contention: it has changed at %c unannounced", memberNames[i])
		}
		if s.Idle > r.Cache || s.Idle > 0 && (has(r.Textbook, i) || has(r.Swept, i) && !m.dead && !m.timers.Has(algo.Sweep)) {
			r.fail("leftovers: %c caches %d names", memberNames[i], s.Idle)
		}
	}
	if r.inFlight == 0 && !r.changing() && !r.runs(algo.Short) {
		r.checkRest()
	}
}

func (r *run) checkRest() {
	claims, busy, idle := 0, 0, 0
	for i := range r.members {
		m := &r.members[i]
		waiting, _ := r.conflicting(i)
		switch {
		case m.dead:
			continue
		case (m.holds || m.waits) && r.stalls(r.claim(i).name):
			claims++
		case m.holds:
			if claims++; m.contended != (waiting != 0) {
				r.fail("contention: %c has Contended %t while %d wait", memberNames[i], m.contended, waiting.Len())
			}
		case m.waits:
			if claims++; r.claim(i).try || !r.blocked(i) {
				r.fail("progress: %c waits for nothing", memberNames[i])
			}
			m.lapping = r.machines.algorithm.Ring
		}
		busy += r.machines.states[m.state].Busy
		idle += r.machines.states[m.state].Idle
	}
	keepers := len(r.Scripts) - 1 // A cached name is remembered by its witnesses, or by its home.
	if r.machines.algorithm.Home != nil {
		keepers = 1
	}
	if claims == 0 && busy > keepers*idle && r.stalled == [len(lockNames)]bool{} && !r.runs(algo.Sweep) {
		r.fail("leftovers: nothing is claimed, and %d names are kept outside the caches", busy)
	}
}

// blocked reports whether member i waits for a holder, or for a waiter who does.
func (r *run) blocked(i int) bool {
	waiting, holding := r.conflicting(i)
	for j := range waiting.All() {
		_, theirs := r.conflicting(j)
		holding |= theirs
	}
	return holding != 0
}

// precedes reports whether member i comes before j in their view.
func (r *run) precedes(i, j int) bool {
	ring := r.ring(r.members[i].view)
	return strings.IndexByte(ring, memberNames[i]) < strings.IndexByte(ring, memberNames[j])
}
