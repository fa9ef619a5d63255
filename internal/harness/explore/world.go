package explore

import (
	"slices"
	"strings"

	"github.com/peerlock/peerlock/internal/algo"
)

// A world is the state of the whole cluster, and all that the checks must know of its past.
type world struct {
	members  [maxMembers]member
	network  [28]envelope // The first inFlight elements are the messages in flight, sorted by link and then by age.
	inFlight uint16
	ended    holds                // ended holds the holds of the newest view that must happen before later conflicting grants.
	newest   [len(lockNames)]view // newest has the newest view in which each name has been granted.
	settled  [len(lockNames)]bool // settled says that a claim has been granted or cancelled since the name last had none.
	stalled  [len(lockNames)]bool // stalled says that a dead member is involved in the name.
	early    uint8                // early is how much of Case.Early is used up.
}

// holds is a set of claims, by member and place in the script.
type holds uint16

// A view is 1 or 2, or 0 for a member that has yet to join or has been dropped.
type view uint8

type member struct {
	state  stateID
	knows  holds // knows has the ended holds that happened before.
	view   view
	done   uint8       // done is how many claims of the member's script are over.
	timers algo.Timers // timers has the timers that are running.
	dead   bool
	claimState
}

// A claimState is what the checks know about a member's current claim. It is zero if there is none.
type claimState struct {
	waits, holds bool
	stalled      bool  // stalled means that the claim was waiting when a member died, and may need that member's reply.
	hadConflict  bool  // hadConflict means that the claim is a try, and that a conflicting claim has existed at the same time.
	contended    bool  // contended is what the algorithm last announced.
	stamp        uint8 // stamp is the time of the claim's latest request or recall.
	reached      uint8 // reached has the members that this request or recall has reached.
	lapping      bool  // lapping says that the claim has waited through a moment with no message in flight.
	passedBy     uint8 // passedBy has the members that the token has served since then.
}

type envelope struct {
	link    link
	message uint16
	knows   holds
}

// A link carries messages from one member to another in one view.
type link uint16

func linkOf(from, to int, v view) link { return link(int(v-1)<<4 | from<<2 | to) }

func (l link) from() int  { return int(l >> 2 & 3) }
func (l link) to() int    { return int(l & 3) }
func (l link) view() view { return view(l>>4) + 1 }

// A step leads from one world to the next.
type step struct {
	action action
	who    uint8 // who is a member. For a delivery it is a link, and for a tick it is an alarm.
}

type action uint8

const (
	deliver action = iota
	tick
	begin
	end
	install
	die
)

// steps appends all that can happen next.
func (r *run) steps(steps []step) []step {
	for i, l := range r.network[:r.inFlight] {
		if (i == 0 || r.network[i-1].link != l.link) && r.members[l.link.to()].view == l.link.view() {
			steps = append(steps, step{deliver, uint8(l.link)})
		}
	}
	for i, m := range r.members {
		if m.dead {
			continue
		}
		if m.view != 0 && has(r.Dies, i) {
			steps = append(steps, step{die, uint8(i)})
		}
		switch {
		case m.holds, m.waits && r.claim(i).cancel:
			steps = append(steps, step{end, uint8(i)})
		case m.view != 0 && !m.waits && int(m.done) < len(r.scripts[i]):
			steps = append(steps, step{begin, uint8(i)})
		}
		if m.view != 2 && has(r.Second, i) {
			steps = append(steps, step{install, uint8(i)})
		}
		for t := range algo.Timer(algo.NumTimers) {
			if m.timers.Has(t) && (!r.isEarly(i) || int(r.early) < r.Early) {
				steps = append(steps, step{tick, uint8(alarmOf(i, t))})
			}
		}
	}
	return steps
}

func (r *run) take(s step) {
	switch i := int(s.who); s.action {
	case deliver:
		r.deliver(link(s.who))
	case tick:
		a := alarm(s.who)
		m := &r.members[a.member()]
		if m.timers = m.timers.Without(a.timer()); r.isEarly(a.member()) {
			r.early++
		}
		r.call(a.member(), input{call: callTick, value: uint16(a.timer())})
	case begin:
		r.members[i].waits = true
		r.noteConflicts(i)
		r.acquire(i)
	case end:
		r.release(i)
	case install:
		r.install(i)
	case die:
		r.die(i)
	}
	r.checkWorld()
}

func (r *run) deliver(l link) {
	at := slices.IndexFunc(r.network[:r.inFlight], func(x envelope) bool { return x.link == l })
	network := r.network[at]
	r.inFlight = uint16(len(slices.Delete(r.network[:r.inFlight], at, at+1)))
	r.members[l.to()].knows |= network.knows
	r.noteArrival(l, &r.machines.messages.values[network.message])
	peer := strings.IndexByte(r.ring(l.view()), memberNames[l.from()])
	r.call(l.to(), input{call: callReceive, peer: uint16(peer), value: network.message})
}

func (r *run) acquire(i int) {
	c := r.claim(i)
	r.call(i, input{call: callAcquire, name: uint8(c.name), mode: c.mode, try: c.try})
}

func (r *run) release(i int) {
	name := r.claim(i).name
	if r.members[i].holds {
		r.noteRelease(i)
	}
	r.settled[name] = true
	r.finish(i)
	r.call(i, input{call: callRelease, name: uint8(name)})
}

// finish ends member i's claim.
func (r *run) finish(i int) {
	name := r.claim(i).name
	r.members[i].claimState = claimState{}
	r.members[i].done++
	r.settled[name] = r.settled[name] && r.claimed(name)
}

// install moves member i to the second view as a node does: it keeps its hold, or asks again.
func (r *run) install(i int) {
	for j := range r.members {
		m := &r.members[j]
		if m.view == 1 && !has(r.Second, j) {
			if m.waits || m.holds {
				r.settled[r.claim(j).name] = true
				r.finish(j)
			}
			*m, r.stalled = member{}, [len(lockNames)]bool{}
		}
		if m.view != 2 { // Fairness holds only within a view.
			m.reached, m.lapping, m.passedBy = 0, false, 0
		}
	}
	m := &r.members[i]
	m.claimState = claimState{waits: m.waits, holds: m.holds, hadConflict: m.hadConflict}
	r.boot(i, 2)
	r.inFlight = uint16(len(slices.DeleteFunc(r.network[:r.inFlight], func(l envelope) bool { return r.lost(l.link) })))
	if m.waits {
		r.acquire(i)
	}
}

// boot gives member i a new machine.
func (r *run) boot(i int, v view) {
	m := &r.members[i]
	s := start{
		self: strings.IndexByte(r.ring(v), memberNames[i]), members: r.ring(v),
		cache: r.Cache, textbook: has(r.Textbook, i), ahead: has(r.Ahead, i),
	}
	if m.holds {
		s.held = algo.Claim{Name: r.claim(i).lockName(), Mode: r.claim(i).mode}
	}
	for k, name := range r.ring(v) {
		if m.view == 1 && !strings.ContainsRune(r.ring(1), name) {
			s.fresh = s.fresh.With(k)
		}
	}
	m.state, m.view, m.timers = 0, v, 0
	r.call(i, input{call: callNew, value: r.machines.starts.number(s)})
}

// call gives member i's machine an input, and carries out the effects.
func (r *run) call(i int, in input) {
	m := &r.members[i]
	o := r.machines.follow(edge{m.state, in})
	if o.err != nil {
		r.fail("contract: %c: %v", memberNames[i], o.err)
		return
	}
	m.state, m.timers = o.to, m.timers|o.Started
	if !has(r.Swept, i) {
		m.timers = m.timers.Without(algo.Sweep)
	}
	for k := range o.Sent {
		r.enqueue(i, &o.Sent[k], o.sent[k])
	}
	for _, name := range o.Granted {
		if r.checkAnswer(i, name) {
			r.checkGrant(i, in.call == callAcquire)
			m.claimState = claimState{holds: true}
		}
	}
	for _, name := range o.Refused {
		if r.checkAnswer(i, name) {
			r.checkRefusal(i)
			r.finish(i)
		}
	}
	if m.holds && slices.Contains(o.Contended, r.claim(i).lockName()) {
		m.contended = r.machines.states[m.state].contended[r.claim(i).name]
	}
	if o.broken != nil {
		r.fail("invariant: %c: %v", memberNames[i], o.broken)
	}
}

func (r *run) enqueue(from int, e *algo.Envelope, message uint16) {
	m := &r.members[from]
	ring := r.ring(m.view)
	if e.To < 0 || e.To >= len(ring) || ring[e.To] == memberNames[from] {
		r.fail("contract: %c sends %v to member %d", memberNames[from], e.Kind, e.To)
		return
	}
	if m.waits && asks(e.Kind) {
		m.stamp = uint8(e.Stamp.Time)
	}
	l := linkOf(from, strings.IndexByte(memberNames, ring[e.To]), m.view)
	if r.lost(l) {
		return
	}
	if int(r.inFlight) == len(r.network) {
		r.fail("progress: more than %d messages are in flight", len(r.network))
		return
	}
	at := r.inFlight
	for ; at > 0 && r.network[at-1].link > l; at-- {
		r.network[at] = r.network[at-1]
	}
	r.network[at] = envelope{l, message, m.knows}
	r.inFlight++
}

// lost reports whether the receiver is dead, or has left the link's view.
func (r *run) lost(l link) bool {
	to := &r.members[l.to()]
	return to.dead || l.view() == 1 && to.view != 1
}

// changing reports whether some members have installed the second view and others have yet to.
func (r *run) changing() bool {
	installed := 0
	for i := range r.members {
		if r.members[i].view == 2 {
			installed++
		}
	}
	return installed > 0 && installed < len(r.Second)
}

// claim returns member i's current claim, or the zero claim.
func (r *run) claim(i int) claim {
	if m := &r.members[i]; m.waits || m.holds {
		return r.scripts[i][m.done]
	}
	return claim{}
}

func (r *run) claimed(name int) bool {
	for i := range r.members {
		if c := r.claim(i); c.mode != algo.None && c.name == name {
			return true
		}
	}
	return false
}

func (r *run) ring(v view) string {
	if v == 1 {
		return r.First
	}
	return r.Second
}
