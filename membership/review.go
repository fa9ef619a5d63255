package membership

import (
	"errors"
	"slices"

	"github.com/peerlock/peerlock/internal/wire"
)

// review does whatever the inputs so far and the time call for. It goes round until nothing changes any more.
func (m *Machine) review() {
	for m.dirty || m.now >= m.wake {
		m.dirty, m.wake = false, wire.Never
		m.lease.review()
		m.peers.review()
		if m.member != nil {
			m.member.review(&m.peers, m.needs)
		}
		if m.closing.retire(m.member) {
			m.endParticipation()
		}
		m.reviewRecovery()
		switch {
		case m.member != nil:
			m.reviewMember()
		case m.founder.vote != nil:
			m.reviewVote()
		default:
			m.reviewFounding()
		}
		m.memory.review()
		if m.announce(); !m.dirty {
			m.communicate()
		}
	}
}

// communicate sends what is due, once the node's state and status have settled.
func (m *Machine) communicate() {
	if member := m.member; member == nil {
		m.pinger.run(wire.Never, true)
	} else {
		if m.pinger.run(member.lowFrom(), member.heard != member.view.Everyone()) {
			member.acknowledgeSelf()
		}
		member.canvass()
		m.announce() // Its own promise may have raised its floor, on which the next view's base depends.
	}
	if m.roster != nil && m.closing.stage < consenting {
		m.roster.review(m.lease.unexpired() && m.member.heard == m.member.view.Everyone())
	}
	m.warnings.review()
	m.closing.review(m.member)
}

// endParticipation ends the lease of a node that closes, and makes it consent to being dropped.
func (m *Machine) endParticipation() {
	m.lease.end()
	m.recovery.reset()
	m.pinger.pingSoon()
	if member := m.member; member != nil {
		member.consent, m.dirty = member.consent.With(member.self), true
	}
}

func (m *Machine) reviewMember() {
	member := m.member
	if member.chosen != nil {
		m.learn(member.chosen)
		return
	}
	if why := m.reasonToLeave(); why != "" {
		m.leaveView(why, m.now)
		return
	}
	// A spare seed remembers the list only once the cluster has worked for it. Otherwise new seeds that were
	// admitted just as the old ones left would wait for those for ever.
	if member.onSeedList.Has(member.self) || m.lease.unexpired() {
		m.memory.rememberSeeds(member.view)
	}
	member.lead()
}

func (m *Machine) reviewVote() {
	if m.founder.voteFailed() {
		m.cfg.Marks.Hit("membership: a vote to found a cluster failed")
		m.reincarnate(m.founder.idleSince)
	} else if m.status.Phase == wire.Voted { // The vote names the cluster through the status.
		if v := m.founder.canvass(); v != nil {
			m.install(v)
		}
	}
}

// reviewFounding decides whether a free node would vote, and proposes a cluster if it may.
func (m *Machine) reviewFounding() {
	f := &m.founder
	fit := m.closing.stage == open && (m.roster == nil || m.roster.listed) && m.memory.diskState() == wire.Saved
	if !fit || m.forming.obstacle() != nil {
		f.setWilling(false)
		return
	}
	c := m.forming.willingCensus()
	if f.setWilling(m.await(f.waitEnds(c.lease))); !f.willing {
		return
	}
	if seeds, ok := m.forming.allows(&c); ok {
		f.propose(&c, seeds, m.forming.ahead(&c))
	} else {
		f.met = nil
	}
}

// reviewRecovery ends a recovery that is not needed, and advances this node's own.
func (m *Machine) reviewRecovery() {
	r := &m.recovery
	if m.lease.unexpired() || m.peers.findHeard(func(s *wire.Status) bool { return s.Leased }) != nil {
		if r.begun {
			m.cfg.Marks.Hit("membership: a recovery met a lease")
		}
		m.forming.leaseSeen = m.now
		r.reset()
		return
	}
	if r.begun && r.advance(m.recoveryObjection(), m.forming.possibleCensus().lease) && m.member != nil {
		m.leaveForRecovery("it leads a recovery")
	}
	if member := m.member; member != nil {
		// A leader that this view lists has only yet to learn that its recovery has succeeded.
		leads := func(s *wire.Status) bool { return s.Recovery != 0 && member.indexOf(s) < 0 }
		if p := m.peers.find(func(p *peer) bool { return p.heard && p.echoed >= member.since && leads(p.status) }); p != nil {
			m.cfg.Marks.Hit("membership: heeded a recovery")
			m.leaveForRecovery(p.status.Name + " leads a recovery")
		}
	}
}

// recoveryObjection returns the reason not to recover now, if there is one.
func (m *Machine) recoveryObjection() error {
	switch {
	case m.closing.stage != open:
		return errors.New("this node is closing; recover from another")
	case m.lease.unexpired():
		return errors.New("this node has a lease, so the cluster is running and needs no recovery")
	case m.lost != "":
		return errors.New(m.lost)
	case m.memory.err != nil:
		return errors.New(diskProblem(m.memory.err))
	case m.roster != nil && !m.roster.listed:
		return errors.New(whyUnlisted(m.roster))
	}
	return m.recovery.objection()
}

// announce brings the node's status up to date. The parts read that status too, so a change makes them look again.
func (m *Machine) announce() {
	old := m.status
	s := wire.Status{
		Member: wire.Member{Name: m.cfg.Name, Incarnation: m.incarnation, Addr: m.cfg.Addr},
		Boot:   old.Boot, Version: old.Version + 1, Phase: m.phase(), Hears: m.heardIncarnations(),
		Expect: m.cfg.Expect, Algorithm: m.cfg.Algorithm, Lease: m.cfg.Lease,
		Memory: m.memory.state.Memory, Disk: m.memory.diskState(),
		Leased: m.lease.unexpired(), Retiring: m.closing.stage == retiring, Closing: m.closing.stage >= consenting,
		Willing: m.founder.willing, Clock: m.founder.clock, GaveUp: m.forming.gaveUp(), Recovery: m.recovery.id,
	}
	if m.roster != nil {
		s.Roster = m.roster.describe(s.Leased)
	}
	if member := m.member; member != nil {
		s.View, s.Counts = member.view.ViewID, m.memory.covers(member.view)
		s.Stranded, s.WantsView, s.Accuses = member.detector.stranded, member.wantsView(), member.accuses()
	} else if vote := m.founder.vote; vote != nil {
		s.View.Cluster = vote.proposal.View.Cluster
	}
	if !sameStatus(&s, old) {
		m.status, m.dirty = new(s), true
		m.status.Hears = slices.Clone(s.Hears)
	}
}

// sameStatus compares the fields that can change within one process.
func sameStatus(a, b *wire.Status) bool {
	identity := a.Member == b.Member && a.Phase == b.Phase && a.View == b.View && a.Roster == b.Roster
	memory := a.Memory.Seeds.Same(b.Memory.Seeds) && a.Memory.Lease == b.Memory.Lease && a.Memory.Floor == b.Memory.Floor && a.Disk == b.Disk
	health := a.Leased == b.Leased && a.Stranded == b.Stranded && a.Counts == b.Counts && slices.Equal(a.Hears, b.Hears)
	wishes := a.Retiring == b.Retiring && a.Closing == b.Closing && a.WantsView == b.WantsView && a.Accuses == b.Accuses
	founding := a.Willing == b.Willing && a.Clock == b.Clock && a.GaveUp == b.GaveUp && a.Recovery == b.Recovery
	return identity && memory && health && wishes && founding
}

// heardIncarnations lists the peers that answer pings, but for members that take no lock messages.
func (m *Machine) heardIncarnations() []uint64 {
	m.hears = m.hears[:0]
	for _, p := range m.peers.all {
		if p.heard {
			m.hears = append(m.hears, p.status.Incarnation)
		}
	}
	if member := m.member; member != nil {
		for i := range member.stalls.members.All() {
			m.hears = slices.DeleteFunc(m.hears, func(heard uint64) bool { return heard == member.view.Members[i].Incarnation })
		}
	}
	return m.hears
}
