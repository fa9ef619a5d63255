package views

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// nextView is V2: the view that this node, as the leader, wants next. It is nil if this one will do.
func (m *Machine) nextView() *wire.Proposal {
	v, s := m.state.View, &m.seat
	stay := v.Everyone() &^ s.accused &^ s.consent
	if stay == 0 {
		return nil // V3: the last members just stop.
	}
	wanted := stay != v.Everyone()
	statuses := make([]*wire.Status, 0, algo.MaxMembers) // Of the next view's members; nil if unknown.
	for i := range stay.All() {
		status := m.statusOf(i)
		statuses = append(statuses, status)
		wanted = wanted || status != nil && status.WantsView && m.inView(status)
	}
	var newcomers []*wire.Status
	if m.admitting() {
		newcomers = m.newcomers()
		statuses = append(statuses, newcomers...)
	}
	algorithm, lease, wait := m.nextSettings(statuses)
	if stay == v.Everyone() && s.restarting != 0 {
		return nil // F3: it would sit the view out.
	}
	if !wanted && !m.wantsView() && newcomers == nil && algorithm == v.Algorithm && lease == v.Lease && wait == v.Wait {
		return nil
	}

	next := &wire.View{
		ViewID:    wire.ViewID{Cluster: v.Cluster, Epoch: v.Epoch + 1},
		Algorithm: algorithm, Lease: lease, Wait: wait, Base: v.Base + wire.FenceRange,
	}
	for i := range stay.All() {
		member := v.Members[i]
		if status := m.statusOf(i); status != nil {
			member.Addr = status.Addr
		}
		if slices.ContainsFunc(next.Members, func(other wire.Member) bool { return other.Addr == member.Addr }) {
			m.cfg.Marks.Hit("views: a member took another's address")
			return nil // The other will soon be heard elsewhere, or be accused.
		}
		next.Members = append(next.Members, member)
	}
	for _, newcomer := range newcomers {
		next.Members = append(next.Members, newcomer.Member)
		next.Base = max(next.Base, newcomer.Past.Floor)
	}
	return &wire.Proposal{View: next, Consent: s.consent}
}

// admitting reports whether the next view may have new members. Drops go first.
func (m *Machine) admitting() bool { return m.seat.suspects|m.seat.consent == 0 }

// watchCandidates notes since when each free node could have been admitted, and wakes the leader when time
// alone will change nextView.
func (m *Machine) watchCandidates() {
	if v := m.state.View; v.Wait > v.Lease {
		m.wakeAt(m.seat.steady + outlast(v.Wait))
	}
	if !m.admitting() {
		return
	}
	for _, p := range m.peers.all {
		if !p.heard || !m.admissible(p.status) {
			p.fit = wire.Never
			continue
		}
		p.fit = min(p.fit, m.now)
		m.wakeAt(p.fit + m.probation(p.status.Name))
	}
}

// statusOf returns what member i says of itself, or nil if it is not heard.
func (m *Machine) statusOf(i int) *wire.Status {
	switch {
	case i == m.seat.self:
		return m.said
	case m.seat.heard.Has(i):
		return m.seat.peers[i].status
	}
	return nil
}

// nextSettings is V4: a setting changes when every member asks for the same new value.
func (m *Machine) nextSettings(members []*wire.Status) (algorithm wire.Algorithm, lease, wait time.Duration) {
	v := m.state.View
	algorithm, lease, wait = v.Algorithm, v.Lease, v.Wait
	if !slices.ContainsFunc(members, func(s *wire.Status) bool { return s == nil || s.Algorithm != m.cfg.Algorithm }) {
		algorithm = m.cfg.Algorithm
	}
	if !slices.ContainsFunc(members, func(s *wire.Status) bool { return s == nil || s.Lease != m.cfg.Lease }) {
		lease = m.cfg.Lease
	}
	if v.Wait > v.Lease && m.now >= m.seat.steady+outlast(v.Wait) {
		m.cfg.Marks.Hit("views: the longer lease ran out")
		wait = v.Lease
	}
	return algorithm, lease, max(wait, lease)
}

// newcomers returns the free nodes to admit: those that are linked to every member and to each other,
// and have been for as long as their record demands.
func (m *Machine) newcomers() []*wire.Status {
	var chosen []*wire.Status
	for _, p := range m.peers.all {
		if p.fit == wire.Never {
			continue
		}
		s := p.status
		clashes := func(other *wire.Status) bool { return other.Name == s.Name || !linked(s, other) }
		switch {
		case m.now < p.fit+m.probation(s.Name):
			m.cfg.Marks.Hit("views: a flapping node had to wait")
		case len(m.state.View.Members)+len(chosen) < algo.MaxMembers && !slices.ContainsFunc(chosen, clashes):
			chosen = append(chosen, s)
		}
	}
	return chosen
}

func (m *Machine) admissible(s *wire.Status) bool {
	if s.Phase != wire.Free || s.Closing {
		return false
	}
	for i, member := range m.state.View.Members {
		if member.Name == s.Name || member.Incarnation == s.Incarnation || !slices.Contains(s.Hears, member.Incarnation) {
			return false
		}
		if i != m.seat.self && !slices.Contains(m.statusOf(i).Hears, s.Incarnation) {
			return false
		}
	}
	return true
}

func linked(a, b *wire.Status) bool {
	return slices.Contains(a.Hears, b.Incarnation) && slices.Contains(b.Hears, a.Incarnation)
}

// A flap is the record of a name that has lately been dropped against its will.
type flap struct {
	drops   int       // In a row, each soon after it was admitted.
	expires wire.Time // When it is forgiven.
}

// countFlaps updates the records for the change from old, which is this node's view or nil, to next.
func (m *Machine) countFlaps(old, next *wire.View) {
	for name, f := range m.flaps {
		if m.now >= f.expires {
			delete(m.flaps, name)
		}
	}
	if old == nil {
		return
	}
	for i := range (leavers(old, next) &^ m.seat.consent).All() {
		name := old.Members[i].Name
		m.flaps[name] = flap{drops: m.flaps[name].drops + 1, expires: m.now + 60*next.Lease}
	}
	for i := range leavers(next, old).All() {
		if f, ok := m.flaps[next.Members[i].Name]; ok {
			m.flaps[next.Members[i].Name] = flap{drops: f.drops, expires: m.now + 10*next.Lease}
		}
	}
}

// probation returns how long a node must stay in reach before it is admitted: no time after one drop,
// half a lease after two, and then twice as long each time, up to eight leases.
func (m *Machine) probation(name string) time.Duration {
	f := m.flaps[name]
	if f.drops < 2 || m.now >= f.expires {
		return 0
	}
	return m.state.View.Lease / 2 << min(f.drops-2, 4)
}
