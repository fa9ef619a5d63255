package views

import (
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// forming is an incarnation's part in founding a cluster (F2).
type forming struct {
	willing bool
	present []uint64  // The founders that it could propose,
	steady  wire.Time // unchanged since this time.

	listed  []uint64  // F5: the founders, if they are those listed and have all read that list,
	agreed  wire.Time // since this time.
	cleared bool      // That has lasted long enough.

	voted    wire.Time
	proposal *wire.View // Nil unless this node is the proposer.
	votes    algo.Set
	sent     wire.Time
}

// A census is what a free node sees of those with whom it could form a cluster.
type census struct {
	founders []*wire.Status // This node and the free ones that it hears, one per name, by name.
	counted  int            // How many of them count towards Expect.
	past     wire.Past      // The newest that any of them remembers, with the highest floor.
	missing  []string       // The remembered names that are not among them.

	// Reasons not to form, each nil if there is none.
	running  *peer // It has a lease.
	waiting  *peer // It is a member of a view that may yet get its quorum back.
	refusing *peer // It is a seed that may be running under another secret.
	doubtful *peer // It has voted already, or sees such a reason itself.
}

func (m *Machine) takeCensus() census {
	c := census{founders: []*wire.Status{m.said}, running: m.runningPeer(), refusing: m.refusingSeed()}
	c.recall(m.state.Past)
	for _, p := range m.peers.all {
		s := p.status
		if !p.heard || s.Phase == wire.Joined || s.Closing || s.Unlisted || m.byRoster() && !p.listed {
			continue
		}
		c.recall(s.Past)
		if !s.Willing {
			c.doubtful = p
		}
		if !c.has(s.Name) {
			c.founders = append(c.founders, s)
		}
	}
	c.waiting = m.findHeard(func(s *wire.Status) bool { return s.Phase == wire.Joined && s.Past.Base >= c.past.Base })
	if len(c.founders) > algo.MaxMembers {
		slices.SortStableFunc(c.founders[1:], func(a, b *wire.Status) int { return c.rank(a) - c.rank(b) })
		c.founders = c.founders[:algo.MaxMembers]
	}
	slices.SortFunc(c.founders, func(a, b *wire.Status) int { return strings.Compare(a.Name, b.Name) })
	for _, s := range c.founders {
		if s.Expect > 0 {
			c.counted++
		}
	}
	for _, name := range c.past.Names {
		if !c.has(name) && !slices.Contains(c.missing, name) {
			c.missing = append(c.missing, name)
		}
	}
	return c
}

func (c *census) recall(past wire.Past) {
	c.past.Floor = max(c.past.Floor, past.Floor)
	if past.Base > c.past.Base {
		c.past.Base, c.past.Names = past.Base, past.Names
	} else if past.Base == c.past.Base && !slices.Equal(past.Names, c.past.Names) {
		c.past.Names = slices.Concat(c.past.Names, past.Names)
	}
}

func (c *census) has(name string) bool {
	return slices.ContainsFunc(c.founders, func(s *wire.Status) bool { return s.Name == name })
}

// rank orders founders by how much they are needed, for when there are more than a view can hold.
func (c *census) rank(s *wire.Status) int {
	switch {
	case slices.Contains(c.past.Names, s.Name):
		return 0
	case s.Expect > 0:
		return 1
	}
	return 2
}

// found proposes a cluster, once the right nodes have met and nothing speaks against it.
func (m *Machine) found() {
	f, c := &m.forming, m.takeCensus()
	complete := m.cfg.Expect > 0 && c.counted >= m.cfg.Expect && c.missing == nil
	if m.cfg.Guests {
		m.reviewHosts(&c, complete)
	}
	f.willing = c.running == nil && c.waiting == nil && c.refusing == nil && !m.closing.begun && m.await(m.bound)
	complete = complete && m.await(m.hosts.few.ends)
	if m.cfg.Roster {
		f.cleared = m.awaitRoster(&c)
		recovering := m.recovery.begun || m.findHeard(func(s *wire.Status) bool { return s.Recovery != 0 }) != nil
		// A vote that fails costs the whole wait again, so none is proposed until all would give theirs.
		complete = m.await(m.started+listening) && f.cleared && m.listened(m.said)
		f.willing = f.willing && !m.unlisted() && (complete || recovering)
	}
	if m.recovery.begun {
		complete = m.recovery.id != 0 && m.await(m.recovery.ready) && m.objection() == nil // F4
	}
	if !f.willing || !complete || c.doubtful != nil {
		f.present = nil
		return
	}
	if !sameIncarnations(f.present, c.founders) {
		f.present, f.steady = incarnations(c.founders), m.now
	}
	if !m.listened(m.said) {
		m.wakeAt(m.started + listening)
		m.wakeAt(m.started + m.timing().benefit())
		f.steady = max(f.steady, m.now-viewGap)
	} else if m.await(f.steady + viewGap + m.turn(c.founders)) {
		m.proposeFirstView(&c)
	}
}

func incarnations(founders []*wire.Status) []uint64 {
	list := make([]uint64, len(founders))
	for i, s := range founders {
		list[i] = s.Incarnation
	}
	return list
}

func sameIncarnations(list []uint64, founders []*wire.Status) bool {
	return slices.EqualFunc(list, founders, func(i uint64, s *wire.Status) bool { return i == s.Incarnation })
}

// turn returns how long this node leaves the proposing to others: to those that lead a recovery, and
// among equals to those whose names come first. Of two nodes with one name, chance decides.
func (m *Machine) turn(founders []*wire.Status) time.Duration {
	var wait time.Duration
	if m.findHeard(func(s *wire.Status) bool { return s.Name == m.cfg.Name && s.Boot > m.said.Boot }) != nil {
		wait += listening + m.timing().moment()
	}
	for _, s := range founders {
		recovers := s.Recovery != 0
		ahead := recovers
		if recovers == (m.recovery.id != 0) {
			ahead = (recovers || s.Expect > 0 || s.Roster != 0) && s.Name < m.cfg.Name
		}
		if ahead {
			wait += listening + m.timing().moment()
		}
	}
	return wait
}

// listened reports whether a running cluster has had its chance to be noticed. A proposer that leads a
// recovery has been told that the silent are dead.
func (m *Machine) listened(proposer *wire.Status) bool {
	if proposer.Recovery == 0 && (m.silentPeer() != nil || m.now < m.hosts.silent.ends || m.looking && m.now < m.started+m.timing().benefit()) {
		m.cfg.Marks.Hit("views: founders waited for a silent address")
		return false
	}
	return m.now >= m.started+listening
}

func (m *Machine) proposeFirstView(c *census) {
	v := &wire.View{
		ViewID:    wire.ViewID{Cluster: m.randomID(), Epoch: 1},
		Algorithm: m.cfg.Algorithm, Lease: m.cfg.Lease, Wait: m.cfg.Lease,
		Base: max(min(m.cfg.Wall(), latestBase), c.past.Floor, 1),
	}
	for _, s := range c.founders {
		v.Members = append(v.Members, s.Member)
	}
	if c.past.Base != 0 {
		m.cfg.Marks.Hit("views: formed again")
	}
	m.vote(v)
	m.forming.proposal, m.forming.sent = v, longAgo
	m.onVote(m.said)
}

// latestBase, in the year 2096, keeps a wall clock that has gone wild from using up the fences.
const latestBase = 4e18

// vote binds this incarnation to the cluster that v would found.
func (m *Machine) vote(v *wire.View) {
	st := &m.state
	st.Phase, st.Vote, st.Past.Floor = wire.Voted, v.Cluster, v.Base+wire.FenceRange
	m.forming = forming{voted: m.now}
	m.disk.behind, m.stale = true, true
	m.announce()
}

func (m *Machine) onForm(p *peer, v *wire.View) {
	st := &m.state
	if v.Index(st.Incarnation) < 0 || v.Epoch != 1 {
		return
	}
	if st.Phase == wire.Free && m.forming.willing && v.Base >= st.Past.Floor && m.listened(p.status) && m.rosterAllows(p.status, v) {
		m.vote(v)
	}
	if st.Phase == wire.Voted && st.Vote == v.Cluster {
		m.send(p, wire.Control{Kind: wire.Vote})
	}
}

func (m *Machine) onVote(s *wire.Status) {
	f := &m.forming
	if f.proposal == nil || s.View.Cluster != f.proposal.Cluster {
		return
	}
	if i := f.proposal.Index(s.Incarnation); i >= 0 {
		f.votes = f.votes.With(i)
	}
	if f.votes == f.proposal.Everyone() {
		m.install(f.proposal)
	}
}

// awaitVotes repeats the proposal, if it is this node's, and gives up on it in time.
func (m *Machine) awaitVotes() {
	f, t := &m.forming, m.timing()
	if m.await(f.voted + listening + 3*t.moment()) {
		m.cfg.Marks.Hit("views: forming timed out")
		m.reincarnate()
		return
	}
	if f.proposal == nil || !m.await(f.sent+t.retry()) {
		return
	}
	f.sent = m.now
	m.wakeAt(f.sent + t.retry())
	for i := range (f.proposal.Everyone() &^ f.votes).All() {
		if p := m.peers.byAddr[f.proposal.Members[i].Addr]; p != nil {
			m.send(p, wire.Control{Kind: wire.Form, Proposal: &wire.Proposal{View: f.proposal}})
		}
	}
}
