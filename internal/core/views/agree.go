package views

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// agreement is the part of single-decree Paxos on the next view (V1) that a restart may forget. The
// acceptor's promise and accepted value are in Machine.state.
type agreement struct {
	round   round
	highest uint64    // The highest ballot seen.
	defeats int       // Rounds that a higher ballot ended.
	backoff wire.Time // No round starts before this.

	// Whom the last proposal that this node promised would drop. They stay unacknowledged for a
	// moment, so that it can still accept when it is asked to.
	promisedOut   algo.Set
	promisedUntil wire.Time
}

// A round is one attempt of this node to have a view chosen.
type round struct {
	ballot    uint64 // Zero if there is no round.
	proposal  *wire.Proposal
	prior     uint64 // The highest ballot under which a promiser had accepted something.
	adopted   *wire.Proposal
	accepting bool     // The second phase has begun.
	answered  algo.Set // Who has promised, or in the second phase accepted.
	sent      wire.Time
}

// wantsView reports whether this node needs the next view to be chosen, whatever it is.
func (m *Machine) wantsView() bool {
	return (m.seat.resting || m.moved()) && m.silence == 0 || m.state.Accepted != nil || m.needs.NewView && m.needs.View == m.state.View.ViewID
}

// propose starts, restarts or repeats this node's round, if it leads and wants a change.
func (m *Machine) propose() {
	s := &m.seat
	r := &s.round
	if !m.leads() {
		*r = round{}
		return
	}
	if !r.accepting {
		m.watchCandidates()
		want := m.state.Accepted
		if want == nil {
			want = m.nextView()
		}
		if want == nil || r.ballot != 0 && !sameProposal(want, r.proposal) {
			*r = round{}
		}
		if r.ballot == 0 {
			if want == nil || !m.await(max(s.since+viewGap, s.backoff, m.backedUntil(m.unwilling(want)))) {
				return
			}
			// The ballot is this node's alone, and its own promise is saved before anyone hears of it.
			last := max(s.highest, m.state.Promised) / algo.MaxMembers
			*r = round{ballot: (last+1)*algo.MaxMembers + uint64(s.self), proposal: want, sent: longAgo}
		}
	}
	if m.await(r.sent + m.timing().retry()) {
		m.canvass()
	}
}

// canvass asks every member that has not answered in this phase of the round, this node last.
func (m *Machine) canvass() {
	s := &m.seat
	r := &s.round
	r.sent = m.now
	m.wakeAt(r.sent + m.timing().retry())
	ask := wire.Control{Kind: wire.Prepare, Ballot: r.ballot, Proposal: r.proposal}
	if r.accepting {
		ask.Kind = wire.Accept
	}
	m.announce()
	for i := range (s.heard &^ r.answered).Without(s.self).All() {
		m.send(s.peers[i], ask)
	}
	if r.answered.Has(s.self) {
		return
	}
	if answer, ok := m.consider(&ask); ok && answer.Kind == wire.Promise {
		m.onPromise(s.self, &answer)
	} else if ok {
		m.onAccepted(s.self, answer.Ballot)
	}
}

func (m *Machine) onProposal(p *peer, c *wire.Control) {
	if answer, ok := m.consider(c); ok {
		m.send(p, answer)
	}
}

// consider is the acceptor. It answers a Prepare or an Accept, unless the answer has to wait. A Promise
// of a higher ballot is a refusal.
func (m *Machine) consider(c *wire.Control) (answer wire.Control, ok bool) {
	st, next := &m.state, c.Proposal.View
	if next.Cluster != st.View.Cluster || next.Epoch != st.View.Epoch+1 || c.Ballot == 0 {
		return answer, false
	}
	if c.Ballot >= st.Promised {
		out := m.unwilling(c.Proposal)
		if m.now < m.backedUntil(out) { // L3
			m.cfg.Marks.Hit("views: a drop had to wait")
			return answer, false
		}
		m.seat.promisedOut, m.seat.promisedUntil = out, m.now+m.timing().silence()
		if c.Ballot > st.Promised {
			st.Promised, m.disk.behind = c.Ballot, true
		}
		if c.Kind == wire.Accept {
			m.accept(c.Ballot, c.Proposal)
			return wire.Control{Kind: wire.Accepted, Ballot: c.Ballot}, true
		}
	}
	return wire.Control{Kind: wire.Promise, Ballot: st.Promised, Prior: st.Ballot, Proposal: st.Accepted}, true
}

func (m *Machine) accept(ballot uint64, p *wire.Proposal) {
	st := &m.state
	if st.Ballot == ballot {
		return
	}
	st.Ballot, st.Accepted = ballot, p
	// The view may be chosen without this node ever hearing of it, so forming must allow for it.
	st.Past.Floor = max(st.Past.Floor, p.View.Base+wire.FenceRange)
	for _, member := range p.View.Members {
		if !slices.Contains(st.Past.Names, member.Name) && len(st.Past.Names) < wire.MaxPeers {
			st.Past.Names = append(slices.Clip(st.Past.Names), member.Name)
		}
	}
	m.disk.behind, m.stale = true, true
}

func (m *Machine) onPromise(from int, c *wire.Control) {
	s := &m.seat
	r := &s.round
	s.highest = max(s.highest, c.Ballot)
	if r.ballot != 0 && c.Ballot > r.ballot {
		m.cfg.Marks.Hit("views: outbid")
		s.defeats++
		longest := m.timing().retry() << min(s.defeats, 5)
		*r, s.backoff, m.stale = round{}, m.now+time.Duration(m.cfg.Rand.Int64N(int64(longest))), true
	}
	if r.ballot == 0 || c.Ballot != r.ballot || r.accepting {
		return
	}
	r.answered = r.answered.With(from)
	if c.Proposal != nil && c.Prior > r.prior {
		r.prior, r.adopted = c.Prior, c.Proposal
	}
	if !m.state.View.Quorum(r.answered) || r.adopted == nil && !m.viable(r.proposal.View, r.answered) {
		return
	}
	if r.adopted != nil {
		m.cfg.Marks.Hit("views: adopted an accepted view")
		r.proposal = r.adopted
	}
	r.accepting, r.answered = true, 0
	m.canvass()
}

// viable reports whether enough of next's members are alive for it to have a quorum. Otherwise a member
// that closes just after another has crashed would take the quorum with it. A view that drops nobody can wait
// for all: one member that sat it out would hold up every name.
func (m *Machine) viable(next *wire.View, alive algo.Set) bool {
	if v := m.state.View; leavers(v, next) == 0 {
		return alive == v.Everyone()
	}
	var there algo.Set
	for i, member := range next.Members {
		if old := m.state.View.Index(member.Incarnation); old < 0 || alive.Has(old) {
			there = there.With(i)
		}
	}
	return next.Quorum(there)
}

func (m *Machine) onAccepted(from int, ballot uint64) {
	r := &m.seat.round
	if !r.accepting || ballot != r.ballot {
		return
	}
	if r.answered = r.answered.With(from); m.state.View.Quorum(r.answered) {
		m.learn(r.proposal.View)
	}
}

// unwilling returns the members that p drops without their consent.
func (m *Machine) unwilling(p *wire.Proposal) algo.Set {
	return leavers(m.state.View, p.View) &^ p.Consent
}

func sameProposal(a, b *wire.Proposal) bool {
	v, w := a.View, b.View
	return a.Consent == b.Consent && slices.Equal(v.Members, w.Members) &&
		v.Algorithm == w.Algorithm && v.Lease == w.Lease && v.Wait == w.Wait && v.Base == w.Base
}
