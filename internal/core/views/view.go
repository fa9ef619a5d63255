package views

import (
	"slices"
	"strings"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A seat is what a member knows within one view. Its slices go by index in that view.
type seat struct {
	self    int
	since   wire.Time // When this process took it.
	steady  wire.Time // Since when this process has seen no other lease than the view's.
	resting bool      // F3: it took the seat during its silence, and takes no lease in this view.

	backed  []wire.Time // When this node last acknowledged each member's ping.
	backers []wire.Time // When the last ping that each member acknowledged was sent.
	consent algo.Set    // Who has agreed to be dropped.

	opinion
	agreement
}

// sitDown takes this node's seat in state.View.
func (m *Machine) sitDown() {
	v := m.state.View
	size := len(v.Members)
	m.seat = seat{
		self: v.Index(m.state.Incarnation), since: m.now, steady: m.now, resting: m.now < m.silence,
		backed:  slices.Repeat([]wire.Time{m.now}, size), // L5
		backers: slices.Repeat([]wire.Time{longAgo}, size),
		opinion: opinion{
			peers: make([]*peer, size), hearing: make([]hearing, size), links: make([]algo.Set, size),
			suspected: slices.Repeat([]wire.Time{wire.Never}, size),
		},
	}
	m.beat.last, m.stale = longAgo, true
	m.roster.outdate()
}

// moved reports whether the view has another address for this node. Lock messages go there.
func (m *Machine) moved() bool { return m.state.View.Members[m.seat.self].Addr != m.cfg.Addr }

// learn takes note of a view that was chosen.
func (m *Machine) learn(v *wire.View) {
	st := &m.state
	switch {
	case v == nil:
	case !m.joined():
		if v.Index(st.Incarnation) >= 0 && (st.Phase == wire.Free || st.Vote == v.Cluster) {
			m.install(v)
		}
	case v.Cluster != st.View.Cluster || v.Epoch <= st.View.Epoch:
	case v.Index(st.Incarnation) >= 0:
		m.install(v)
	default:
		m.remember(v)
		m.closing.farewell = m.closing.begun
		m.leaveView("it was dropped")
	}
}

func (m *Machine) install(v *wire.View) {
	var old *wire.View
	if m.joined() {
		old = m.state.View
	}
	news, steady := m.describeChange(old, v), m.seat.steady
	m.countFlaps(old, v)
	m.remember(v)
	m.state = wire.State{Name: m.state.Name, Incarnation: m.state.Incarnation, Phase: wire.Joined, View: v, Past: m.state.Past}
	m.sitDown()
	if old != nil && old.Epoch+1 == v.Epoch && old.Lease == v.Lease {
		m.seat.steady = steady
	} else if old != nil && old.Epoch+1 < v.Epoch {
		m.cfg.Marks.Hit("views: skipped a view")
	}
	m.forming, m.recovery = forming{}, recovery{shut: m.now}
	m.event(wire.Installed, news)
	m.announce()
}

// remember makes v the newest view that this node knows to be chosen.
func (m *Machine) remember(v *wire.View) {
	m.state.View = v
	m.state.Past = wire.Past{Base: v.Base, Floor: max(m.state.Past.Floor, v.Base+wire.FenceRange), Names: v.Names()}
	m.disk.behind = true
	m.pinView()
}

// leaveView ends the incarnation and its holds, as a crash would, but the past is remembered.
func (m *Machine) leaveView(why string) {
	if !m.closing.begun {
		m.event(wire.LeftView, why)
	}
	if m.cfg.Guests {
		m.bound = max(m.bound, m.now+outlast(m.state.View.Wait))
	}
	m.reincarnate()
}

func (m *Machine) reincarnate() {
	m.endLease()
	m.state = wire.State{Name: m.cfg.Name, Incarnation: m.randomID(), View: m.state.View, Past: m.state.Past}
	m.seat, m.forming, m.silence = seat{}, forming{}, 0
	m.roster.outdate()
	m.disk.behind, m.stale = true, true
	m.announce()
}

// obsolete is F1. It says why this node must leave its view, or returns "".
func (m *Machine) obsolete() string {
	v := m.state.View
	possible := v.Everyone()
	for _, p := range m.peers.all {
		s := p.status
		if !p.heard || p.echoed < m.seat.since {
			continue
		}
		if s.Leased && s.Name == m.cfg.Name && s.View.Cluster == v.Cluster && (!m.leased() || m.said.Boot < s.Boot) {
			m.cfg.Marks.Hit("views: gave way to a copy")
			return "it gives way to a copy of itself: " + nameClash(p)
		}
		if m.belongs(s) >= 0 {
			continue
		}
		if s.Leased && s.View.Cluster != v.Cluster && (!m.leased() || v.Cluster < s.View.Cluster) {
			m.cfg.Marks.Hit("views: gave way to another cluster")
			return "it gives way to the running cluster of " + s.Name
		}
		i := slices.IndexFunc(v.Members, func(member wire.Member) bool { return member.Name == s.Name })
		if i >= 0 && !m.seat.heard.Has(i) {
			possible = possible.Without(i)
		}
	}
	if !m.leased() && !v.Quorum(possible) {
		m.cfg.Marks.Hit("views: no quorum remains")
		return "too many members have restarted for a quorum to remain"
	}
	if m.outlived() {
		m.cfg.Marks.Hit("views: the roster lists no quorum")
		return "the roster shows that too many members are dead for a quorum to remain"
	}
	return ""
}

// belongs returns the index of the member that s speaks for, or -1 if it has no part in this view.
// A node that was admitted by two clusters at once installs the views of only one.
func (m *Machine) belongs(s *wire.Status) int {
	if s.Phase != wire.Free && s.View.Cluster != m.state.View.Cluster {
		return -1
	}
	return m.state.View.Index(s.Incarnation)
}

// inView reports whether s comes from a node that has installed this node's view.
func (m *Machine) inView(s *wire.Status) bool {
	return m.joined() && s.Phase == wire.Joined && s.View == m.state.View.ViewID
}

// sender returns the index of the member that said s within this view, or -1.
func (m *Machine) sender(p *peer, s *wire.Status) int {
	if !m.inView(s) {
		return -1
	}
	i := m.state.View.Index(s.Incarnation)
	if i < 0 || m.seat.peers[i] != p {
		return -1
	}
	return i
}

// lags reports whether the peer should be told of the newest view.
func (m *Machine) lags(p *peer) bool {
	v, s := m.state.View, p.status
	switch {
	case v == nil:
		return false
	case s == nil:
		return p.inView
	case s.Phase == wire.Joined:
		return s.View.Cluster == v.Cluster && s.View.Epoch < v.Epoch
	default:
		return v.Index(s.Incarnation) >= 0
	}
}

// leavers returns the members of old that next does not list.
func leavers(old, next *wire.View) algo.Set {
	var gone algo.Set
	for i, member := range old.Members {
		if next.Index(member.Incarnation) < 0 {
			gone = gone.With(i)
		}
	}
	return gone
}

// describeChange says how next differs from old, which is this node's view, or nil.
func (m *Machine) describeChange(old, next *wire.View) string {
	if old == nil && next.Epoch == 1 {
		return "the cluster formed"
	} else if old == nil {
		return "this node was admitted"
	}
	var changes []string
	for i := range leavers(old, next).All() {
		if m.seat.consent.Has(i) {
			changes = append(changes, old.Members[i].Name+" left")
		} else {
			changes = append(changes, old.Members[i].Name+" was dropped")
		}
	}
	for i := range leavers(next, old).All() {
		changes = append(changes, next.Members[i].Name+" joined")
	}
	if old.Lease != next.Lease {
		changes = append(changes, "the lease is now "+next.Lease.String())
	}
	if old.Algorithm != next.Algorithm {
		changes = append(changes, "the algorithm changed")
	}
	if changes == nil {
		return "the members are the same"
	}
	return strings.Join(changes, ", ")
}
