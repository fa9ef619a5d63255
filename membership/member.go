package membership

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A member is this node's part in one view. It acknowledges pings, renews the node's lease, and takes part in
// choosing the next view. The Machine makes a new one for each view.
type member struct {
	*group
	lease  *lease
	memory *memory

	acks     acknowledgements
	detector detector
	acceptor acceptor
	proposer proposer
	planner  planner

	stalls  stalls
	needs   wire.Needs // What the lock machine asks for in this view.
	closed  algo.Set   // The members of the view before that had consented to being dropped.
	canLose int        // How many more members may die, as of the last review.
	chosen  *wire.View // The next view, once this node's own round has chosen it.
}

func newMember(g *group, l *lease, mem *memory, a *admission) *member {
	m := &member{
		group: g, lease: l, memory: mem,
		acks: newAcknowledgements(len(g.view.Members), g.now), detector: newDetector(g), proposer: proposer{group: g}, stalls: newStalls(g),
	}
	m.acceptor = acceptor{group: g, acks: &m.acks}
	m.planner = planner{group: g, detector: &m.detector, admission: a, joined: g.now, leaseSince: g.now}
	return m
}

// review brings the member's opinion of the others up to date.
func (m *member) review(table *peerTable, needs wire.Needs) {
	if needs.View == m.view.ViewID {
		m.needs = needs
	}
	m.locate(table)
	noteFloors(m.group)
	m.stalls.review(m.needs.Stalled)
	m.detector.review(m.stalls.members, m.lease.unexpired())
	if m.seeds&^m.acks.seeds != 0 {
		m.countSeeds(m.those(func(s *wire.Status) bool { return s.Counts }))
	}
	m.canLose = m.margin().canLose()
}

// countSeeds notes members that have saved the cluster's list. Their earlier acknowledgements count too.
func (m *member) countSeeds(members algo.Set) {
	if fresh := members & m.seeds &^ m.acks.seeds; fresh != 0 {
		m.acks.seeds |= fresh
		m.renew()
	}
}

// canGoOn reports whether the members that this node hears could give it a lease. Enough of them must hear each
// other, and half of the seeds must have saved the list or be able to.
func (m *member) canGoOn() bool {
	failing := m.those(func(s *wire.Status) bool { return s.Disk == wire.CannotSave }) &^ m.acks.seeds
	return !m.detector.stranded && m.halfOfList(m.heard&m.seeds&^failing)
}

// consents reports whether this node has given up its lease, and consents to being dropped.
func (m *member) consents() bool { return m.consent.Has(m.self) }

// acknowledge reports whether this node backs member i's lease from now on, and if so commits to it.
func (m *member) acknowledge(i int) bool {
	if m.acceptor.accepted != nil { // Rule L4.
		m.cfg.Marks.Hit("membership: no acknowledgement after accepting")
		return false
	}
	if m.isBeingDropped(i) {
		m.cfg.Marks.Hit("membership: no acknowledgement for the accused")
		return false
	}
	m.acks.given[i] = m.now
	return true
}

// acknowledgeSelf counts this node's own acknowledgement of a round of pings.
func (m *member) acknowledgeSelf() {
	if !m.consents() && !m.detector.stranded && m.acknowledge(m.self) {
		m.acks.received[m.self] = m.now
		m.renew()
	}
}

func (m *member) onPong(from int, c *wire.Control) {
	sent := c.Echo.Sent
	if c.Ack && c.Echo.Boot == m.status.Boot && sent >= m.since && sent <= m.now {
		m.acks.received[from] = max(m.acks.received[from], sent)
		m.renew()
	}
}

func (m *member) renew() {
	if !m.consents() {
		m.lease.renew(m.view, &m.acks)
	}
}

// lowFrom returns the time from which the lease is in danger, unless it is renewed.
func (m *member) lowFrom() wire.Time {
	if m.consents() || m.detector.stranded {
		return wire.Never
	}
	return max(m.lease.notice-m.view.Lease/2, m.since+m.timing.resendPeriod())
}

// accuses returns whom this node asks the others to stop acknowledging.
func (m *member) accuses() algo.Set {
	switch {
	case !m.detector.leads():
		return 0
	case m.proposer.round.ballot != 0:
		return m.unwilling(m.proposer.round.proposal)
	case m.acceptor.accepted != nil:
		return m.unwilling(m.acceptor.accepted)
	}
	return m.detector.accused &^ m.consent
}

// isBeingDropped reports whether member i's lease is to run out, so that it can be dropped (rule L3).
func (m *member) isBeingDropped(i int) bool {
	switch leader := m.detector.leader; {
	case m.acceptor.withholds(i):
		return true
	case leader == m.self:
		return m.accuses().Has(i)
	default:
		status := m.peers[leader].status
		return m.installedBy(status) && status.Accuses.Has(i)
	}
}

// wantsView reports whether this node needs the next view to be chosen, whatever it is.
func (m *member) wantsView() bool { return m.moved() || m.acceptor.accepted != nil || m.needs.NewView }

// lead starts, restarts or advances this node's round, if it leads and wants a change.
func (m *member) lead() {
	p := &m.proposer
	if !m.detector.leads() {
		p.round = round{}
		return
	}
	if !p.round.accepting {
		wanted, notBefore := m.acceptor.accepted, longAgo
		if wanted == nil {
			wanted = m.planner.plan(m.lease.unexpired(), m.wantsView())
		}
		if wanted != nil {
			notBefore = m.acks.expiry(m.view, m.unwilling(wanted))
		}
		p.aim(wanted, notBefore, m.acceptor.promised)
		p.advance()
	}
}

// canvass sends the request of the current phase to each member that has not answered it, this node included.
func (m *member) canvass() {
	request, due := m.proposer.request()
	if !due {
		return
	}
	silent := m.heard &^ m.proposer.round.answered
	for i := range silent.Without(m.self).All() {
		m.send(m.peers[i], request)
	}
	if silent.Has(m.self) {
		if answer, ok := m.onRequest(&request); ok {
			m.onAnswer(m.self, &answer)
		}
	}
}

// onRequest handles a Prepare or an Accept. The node first raises its floor as the proposal asks.
func (m *member) onRequest(c *wire.Control) (answer wire.Control, ok bool) {
	if c.Kind == wire.Prepare && m.needs.HandingOff { // Rule G4. The proposer asks again until it has an answer.
		m.cfg.Marks.Hit("membership: a view waited for handoffs")
		return answer, false
	}
	if answer, ok = m.acceptor.consider(c); ok {
		m.memory.reserve(c.Proposal.View.Reserved, headroom(m.view)/2)
	}
	return answer, ok
}

// onAnswer handles a Promise or an Accepted.
func (m *member) onAnswer(from int, c *wire.Control) {
	if c.Kind == wire.Promise {
		m.proposer.onPromise(from, c)
	} else if chosen := m.proposer.onAccepted(from, c.Ballot); chosen != nil {
		m.chosen, m.dirty = chosen, true
	}
}
