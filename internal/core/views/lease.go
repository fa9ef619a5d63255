package views

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A lease is the node's right to hold locks. It carries over from view to view.
type lease struct {
	term          uint64
	notice, until wire.Time // See wire.Standing.
	running       bool      // Holds may be valid: notice had not come at the last look.
}

func (m *Machine) leased() bool { return m.now < m.lease.until }

func (m *Machine) mayLease() bool { return m.joined() && !m.seat.resting && !m.closing.begun }

// checkLease is L2: a lapse ends the term, so that no later renewal can revive a hold.
func (m *Machine) checkLease() {
	l := &m.lease
	if l.running && m.await(l.notice) {
		l.running = false
		l.term++
		m.cfg.Marks.Hit("views: lease lapsed")
		why := "no quorum renewed it in time"
		if m.disk.err != nil {
			why = diskProblem(m.disk.err)
		}
		m.event(wire.Lapsed, why)
	}
	m.wakeAt(l.until)
}

// checkPublishedLease is L2 while the disk fails. Renewals are not published then, so for holders the
// lease lapses even if it goes on in here.
func (m *Machine) checkPublishedLease() {
	if m.standing.Term == m.lease.term && m.await(m.standing.Notice) {
		m.lease.term++
	}
}

// endLease gives the lease up before its time.
func (m *Machine) endLease() { m.lease = lease{term: m.lease.term + 1} }

// onPing answers any node, but only a member, whose index is from, may get an acknowledgement.
func (m *Machine) onPing(p *peer, from int, c *wire.Control) {
	ack := from >= 0 && !c.From.Stranded && !c.From.Restarting && m.acknowledge(from) // L6, F3
	m.send(p, wire.Control{Kind: wire.Pong, Ack: ack, Echo: c.Echo})
}

// acknowledge reports whether this node backs member i's lease from now on, and if so commits to it.
func (m *Machine) acknowledge(i int) bool {
	s := &m.seat
	if m.state.Accepted != nil { // L4
		m.cfg.Marks.Hit("views: no acknowledgement after accepting")
		return false
	}
	if m.shuns(i) {
		m.cfg.Marks.Hit("views: shunned a member")
		return false
	}
	s.backed[i] = m.now
	return true
}

func (m *Machine) acknowledgeSelf() {
	if m.mayLease() && !m.seat.stranded && m.acknowledge(m.seat.self) {
		m.renew(m.seat.self, m.now)
	}
}

func (m *Machine) onPong(from int, c *wire.Control) {
	if c.Ack && m.mayLease() && c.Echo.Boot == m.said.Boot && c.Echo.Sent >= m.seat.since && c.Echo.Sent <= m.now {
		m.renew(from, c.Echo.Sent)
	}
}

// renew is L1. It counts member i's acknowledgement of the ping that was sent at the given time.
func (m *Machine) renew(i int, sent wire.Time) {
	v, backers, l := m.state.View, m.seat.backers, &m.lease
	backers[i] = max(backers[i], sent)
	m.checkLease()
	for _, t := range backers {
		until := t + v.Lease - wire.Margin(v.Lease)
		if until <= l.until {
			continue
		}
		var since algo.Set
		for j, other := range backers {
			if other >= t {
				since = since.With(j)
			}
		}
		if notice := until - v.Lease/10; v.Quorum(since) && m.now < notice {
			m.stale = m.stale || !l.running
			l.until, l.notice, l.running = until, max(l.notice, notice), true
		}
	}
}

// backedUntil is L3. It returns when this node will back no lease of the given members any more.
func (m *Machine) backedUntil(members algo.Set) wire.Time {
	until := longAgo
	for i := range members.All() {
		until = max(until, m.seat.backed[i]+outlast(m.state.View.Wait))
	}
	return until
}
