package membership

import (
	"slices"
	"strings"

	"github.com/peerlock/peerlock/internal/wire"
)

// This file moves a node into a view, from one view to the next, and out again.

func (m *Machine) phase() wire.Phase {
	switch {
	case m.member != nil:
		return wire.Joined
	case m.founder.vote != nil:
		return wire.Voted
	}
	return wire.Free
}

// learn takes note of a view that was chosen. The view may be nil.
func (m *Machine) learn(v *wire.View) {
	if v == nil {
		return
	}
	listed := v.Index(m.incarnation) >= 0
	switch member, vote := m.member, m.founder.vote; {
	case member == nil:
		if listed && (vote == nil || vote.proposal.View.Cluster == v.Cluster) {
			m.install(v)
		}
	case v.Cluster != member.view.Cluster || v.Epoch <= member.view.Epoch:
	case listed:
		m.install(v)
	default:
		m.remember(v)
		if m.memory.state.Seeds.Generation == v.Seeds.Generation {
			m.memory.rememberSeeds(v)
		}
		m.closing.dropped = true
		m.leaveView("it was dropped", m.now)
	}
}

// remember makes v the newest view that this node knows to be chosen.
func (m *Machine) remember(v *wire.View) {
	m.newest = v
	m.memory.rememberView(v)
	m.trackView()
}

// trackView keeps the node in touch with the members of the newest view that it knows, even after it has left that
// view, and with the seeds that it remembers.
func (m *Machine) trackView() {
	addrs := slices.Clone(m.memory.state.Addrs)
	if m.newest != nil {
		for _, member := range m.newest.Members {
			addrs = append(addrs, member.Addr)
		}
	}
	m.peers.replace(fromView, addrs)
}

func (m *Machine) install(v *wire.View) {
	old := m.member
	next := newMember(newGroup(m.env, v, m.incarnation), &m.lease, &m.memory, &m.admission)
	var before *group
	if old != nil {
		before, next.planner.joined = old.group, old.planner.joined
		next.closed = old.consent
		if old.view.Epoch+1 < v.Epoch {
			m.cfg.Marks.Hit("membership: skipped a view")
		} else if old.view.Lease == v.Lease {
			next.planner.leaseSince = old.planner.leaseSince
		}
	}
	if m.closing.stage >= consenting {
		next.consent = next.consent.With(next.self)
	}
	m.admission.onView(before, v)
	m.member, m.timing, m.stuck, m.dirty = next, timing(v.Lease), stopwatch{}, true
	m.founder = m.newFounder(m.now)
	if next.onSeedList.Has(next.self) {
		m.memory.rememberSeeds(v)
	}
	m.remember(v)
	m.recovery.reset()
	m.pinger.pingSoon()
	if m.roster != nil {
		m.roster.forgetReads()
	}
	m.emit(wire.Installed, describeChange(before, v))
	m.announce()
}

// reasonToLeave says why this node must leave its view, or returns "".
func (m *Machine) reasonToLeave() string {
	member, leased := m.member, m.lease.unexpired()
	if m.roster != nil && !m.roster.listed { // Rule S7.
		m.cfg.Marks.Hit("membership: left because the roster no longer lists it")
		return "the roster no longer lists it"
	}
	rival := m.peers.find(func(p *peer) bool { // Rule V5.
		current := p.heard && p.echoed >= member.since && p.status.Leased
		if !current || p.status.View.Cluster == member.view.Cluster {
			return false
		}
		return !leased || member.view.Cluster < p.status.View.Cluster // Both have leases only if an assumption was broken.
	})
	if rival != nil {
		m.cfg.Marks.Hit("membership: gave way to another cluster")
		return "it gives way to the running cluster of " + rival.status.Name
	}
	// Rule S4. The wait lets a network that is healing bring the rest of the view back first.
	tooFew := !leased && !member.canGoOn()
	if m.stuck.held(&m.schedule, tooFew && m.forming.possible(), max(m.timing.suspicionTimeout(), meetingTime)) {
		m.cfg.Marks.Hit("membership: left a view that cannot go on")
		return "too few of its members remain, and the nodes that do will form a new cluster"
	}
	return ""
}

// leaveView ends the incarnation and its holds, as a crash would, but keeps the node's memory. The wait of rule S3
// counts from the time idleSince.
func (m *Machine) leaveView(why string, idleSince wire.Time) {
	if m.closing.stage == open {
		m.emit(wire.LeftView, why)
	}
	m.reincarnate(idleSince)
}

// leaveForRecovery leaves a view in which this node has no lease. It has promised nothing since its last acknowledgement.
func (m *Machine) leaveForRecovery(why string) { m.leaveView(why, slices.Max(m.member.acks.given)) }

func (m *Machine) reincarnate(idleSince wire.Time) {
	m.lease.end()
	m.incarnation, m.member, m.founder = m.randomID(), nil, m.newFounder(idleSince)
	m.timing = timing(m.cfg.Lease)
	m.announce()
}

func (m *Machine) newFounder(idleSince wire.Time) founder {
	return founder{env: m.env, peers: &m.peers, memory: &m.memory, idleSince: idleSince}
}

// describeChange says how a view differs from that of the group before it, which is nil if this node had none.
func describeChange(before *group, next *wire.View) string {
	if before == nil && next.Epoch == 1 {
		return "the cluster formed"
	} else if before == nil {
		return "this node was admitted"
	}
	old := before.view
	var changes []string
	for i := range leavers(old, next).All() {
		if before.consent.Has(i) {
			changes = append(changes, old.Members[i].Name+" left")
		} else {
			changes = append(changes, old.Members[i].Name+" was dropped")
		}
	}
	for i := range leavers(next, old).All() {
		changes = append(changes, next.Members[i].Name+" joined")
	}
	if !old.Seeds.Same(next.Seeds) {
		changes = append(changes, "the seeds are now ["+strings.Join(next.Seeds.Names, ", ")+"]")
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
