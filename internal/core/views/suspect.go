package views

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// An opinion is what one member makes of the health of its view. It decides who proposes what, and
// whose pings are acknowledged, but safety never rests on it.
type opinion struct {
	peers      []*peer  // Where each member is. Nil for this node.
	heard      algo.Set // This node and the members that answer its pings.
	restarting algo.Set // Those of them that are in their silence (F3).
	hearing    []hearing
	links      []algo.Set // Whom each member hears and is heard by, itself included.

	stranded  bool        // L6: this node is in no quorum whose members all hear each other.
	whole     wire.Time   // When it was last not stranded.
	leader    int         // The member whose accusations this node heeds.
	suspects  algo.Set    // Who is outside the largest such quorum.
	suspected []wire.Time // Since when, or wire.Never.
	accused   algo.Set    // The suspects with whom this node has run out of patience.
}

// A hearing is the members that a status lists as heard. Working it out for each member at each survey
// would take cubic time.
type hearing struct {
	status  *wire.Status
	members algo.Set
}

// survey forms this node's opinion.
func (m *Machine) survey() {
	v, s := m.state.View, &m.seat
	twin := m.locateMembers()
	m.mapLinks()
	core := largestClique(s.links, s.links[s.self]&^s.restarting) // F3: those are dropped like the dead,
	if s.restarting != 0 && (!v.Quorum(core) || !core.Has(s.self)) {
		core = largestClique(s.links, s.links[s.self]) // if they can be spared.
	}
	s.stranded = twin || !v.Quorum(core)
	s.suspects, s.accused = v.Everyone()&^core, 0
	if s.stranded {
		s.suspects = 0
	} else {
		s.whole = m.now
	}
	for i := range v.Members {
		if !s.suspects.Has(i) {
			s.suspected[i] = wire.Never
			continue
		}
		s.suspected[i] = min(s.suspected[i], m.now)
		buried := s.peers[i] != nil && s.peers[i].dead && !s.heard.Has(i) // Gossip agrees.
		if buried || m.await(s.suspected[i]+m.timing().patience()) {
			s.accused = s.accused.With(i)
		}
	}
	s.leader = m.elect()
}

// locateMembers finds each member's peer: at its address in the view, unless it answers only at
// another. It reports whether this node is itself the copy of a member that answers where it should.
func (m *Machine) locateMembers() (twin bool) {
	v, s := m.state.View, &m.seat
	s.heard, s.restarting = algo.Set(0).With(s.self), 0
	if m.silence != 0 {
		s.restarting = s.heard
	}
	clear(s.peers)
	for _, p := range m.peers.all {
		if p.status == nil {
			continue
		}
		i := m.belongs(p.status)
		if i < 0 {
			continue
		}
		home := p.addr == v.Members[i].Addr
		if i == s.self {
			twin = twin || home && p.heard
			continue
		}
		if p.heard && (home || !s.heard.Has(i)) || s.peers[i] == nil || home && !s.heard.Has(i) {
			s.peers[i] = p
		}
		if p.heard {
			s.heard = s.heard.With(i)
		}
		if p.heard && p.status.Restarting {
			s.restarting = s.restarting.With(i)
		}
		if p.status.Closing && m.inView(p.status) {
			s.consent = s.consent.With(i)
		}
	}
	if m.closing.begun {
		s.consent = s.consent.With(s.self)
	}
	return twin
}

func (m *Machine) mapLinks() {
	s := &m.seat
	clear(s.links)
	s.links[s.self] = s.heard &^ m.stalled()
	for i := range s.heard.Without(s.self).All() {
		if h, status := &s.hearing[i], s.peers[i].status; h.status != status {
			*h = hearing{status, m.membersIn(status.Hears)}
		}
		s.links[i] = s.hearing[i].members.With(i)
	}
	for i := range s.links {
		for j := range s.links[i].All() {
			if !s.links[j].Has(i) {
				s.links[i] = s.links[i].Without(j)
			}
		}
	}
}

func (m *Machine) membersIn(incarnations []uint64) algo.Set {
	var set algo.Set
	for _, incarnation := range incarnations {
		if i := m.state.View.Index(incarnation); i >= 0 {
			set = set.With(i)
		}
	}
	return set
}

// stalled returns the members that answer pings but take no lock messages, though they should. One that
// waits for a view is excused: without its vote there may never be one. So is everyone, if this node has moved
// and their acknowledgements go astray.
func (m *Machine) stalled() algo.Set {
	if !m.joined() || m.needs.View != m.state.View.ViewID || m.moved() {
		return 0
	}
	stalled := m.needs.Stalled.Without(m.seat.self) & m.seat.heard
	for i := range stalled.All() {
		if s := m.seat.peers[i].status; s.WantsView || s.Restarting || !m.inView(s) {
			stalled = stalled.Without(i)
		}
	}
	return stalled
}

// elect returns the oldest member within reach that is not stranded, and if possible neither closing
// nor restarting. The oldest of all such members leads its whole quorum, so a rival's accusations come to nothing.
func (m *Machine) elect() int {
	s := &m.seat
	var able, staying algo.Set
	for i := range s.links[s.self].All() {
		stranded, closing := s.stranded, m.closing.begun
		if i != s.self {
			status := s.peers[i].status
			stranded, closing = status.Stranded && m.inView(status), status.Closing
		}
		if !stranded {
			able = able.With(i)
		}
		if !stranded && !closing && !s.restarting.Has(i) {
			staying = staying.With(i)
		}
	}
	switch {
	case staying != 0:
		return staying.First()
	case able != 0:
		return able.First()
	}
	return s.self
}

func (m *Machine) leads() bool { return m.seat.leader == m.seat.self && !m.seat.stranded }

// accuses returns whom this node asks the others to stop acknowledging.
func (m *Machine) accuses() algo.Set {
	switch {
	case !m.leads():
		return 0
	case m.seat.round.ballot != 0:
		return m.unwilling(m.seat.round.proposal)
	case m.state.Accepted != nil:
		return m.unwilling(m.state.Accepted)
	}
	return m.seat.accused &^ m.seat.consent
}

// shuns reports whether member i's lease is to run out, so that it can be dropped.
func (m *Machine) shuns(i int) bool {
	s := &m.seat
	if s.promisedOut.Has(i) && m.now < s.promisedUntil {
		return true
	}
	if s.leader == s.self {
		return m.accuses().Has(i)
	}
	leader := s.peers[s.leader].status
	return m.inView(leader) && leader.Accuses.Has(i)
}

// largestClique returns the largest subset of among whose members are all linked, preferring older
// members. The search is cut short on a network too broken to be worth the time.
func largestClique(links []algo.Set, among algo.Set) algo.Set {
	search := cliqueSearch{links: links, budget: 4096}
	search.within(among)
	return search.best
}

type cliqueSearch struct {
	links  []algo.Set
	best   algo.Set
	budget int
}

func (c *cliqueSearch) within(among algo.Set) {
	if c.budget--; c.budget < 0 || among.Len() <= c.best.Len() {
		return
	}
	for i := range among.All() {
		if among&^c.links[i] != 0 {
			c.within(among & c.links[i])
			c.within(among.Without(i))
			return
		}
	}
	c.best = among
}
