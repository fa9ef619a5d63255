package views

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// heartbeat is the state of the pings, which carry the node's status and renew its lease.
type heartbeat struct {
	last    wire.Time // When all peers were last pinged.
	version uint64    // Of the status that they were told.
	rounds  int
	hears   []uint64 // Scratch space for announce.
}

// heartbeat pings whoever is due.
func (m *Machine) heartbeat() {
	b := &m.beat
	everyone := m.await(b.last + m.pingInterval())
	if everyone {
		b.last, b.version = m.now, m.said.Version
		b.rounds++
		m.wakeAt(b.last + m.pingInterval())
		m.acknowledgeSelf()
	}
	m.wakeAt(m.runsLow())
	for _, p := range m.peers.all {
		// An alias is worth a ping now and then: behind it may be a balancer with other nodes.
		if p.due || everyone && (!p.alias || b.rounds%8 == 0) || m.now >= m.extraPing(p) {
			p.due, p.pinged, p.asked = false, m.now, min(p.asked, m.now)
			m.send(p, wire.Control{Kind: wire.Ping, Echo: wire.Echo{Boot: m.said.Boot, Sent: m.now, To: p.addr}})
		}
		m.wakeAt(m.extraPing(p))
	}
}

// extraPing returns when p is due a ping between the rounds. A search spares those that answer, and slows
// down after two leases, since a link that needs a long lease is narrow or dear.
func (m *Machine) extraPing(p *peer) wire.Time {
	missed := !p.heard && (!m.joined() || m.seat.heard != m.state.View.Everyone())
	switch {
	case p.alias:
	case !p.heard && p.wrote > max(p.pinged, p.ailed): // It is back, and need not wait for the next round to be heard.
		return p.pinged + m.timing().retry()
	case missed && p.pinged < max(p.sought, p.answered)+m.timing().benefit():
		return p.pinged + searchPeriod
	case missed:
		return p.pinged + slowPeriod
	}
	return wire.Never
}

func (m *Machine) pingInterval() time.Duration {
	t := m.timing()
	interval := t.period()
	if m.now >= m.runsLow() {
		interval = min(interval, t.period()/2) // Pings are being lost.
	}
	if m.beat.version != m.said.Version {
		// News goes out almost at once, but a large cluster must not drown in it.
		interval = min(interval, t.retry()/25*time.Duration(1+len(m.peers.all)))
	}
	return interval
}

// runsLow returns the time from which the lease is in danger, unless it is renewed.
func (m *Machine) runsLow() wire.Time {
	if !m.mayLease() || m.seat.stranded {
		return wire.Never
	}
	return max(m.lease.notice-m.timing().lease()/2, m.seat.since+m.timing().retry())
}

// announce brings the node's status up to date.
func (m *Machine) announce() {
	st, old := &m.state, m.said
	s := wire.Status{
		Member: wire.Member{Name: st.Name, Incarnation: st.Incarnation, Addr: m.cfg.Addr},
		Boot:   old.Boot, Version: old.Version + 1, Phase: st.Phase, Past: st.Past, Hears: m.hears(),
		Expect: m.cfg.Expect, Algorithm: m.cfg.Algorithm, Lease: m.cfg.Lease,
		Leased: m.leased(), Closing: m.closing.begun, Recovery: m.recovery.id, Unlisted: m.unlisted(),
	}
	if s.Unlisted {
		s.Hears = nil // So no leader admits it, not even one that knows of no rosters.
	} else if !m.joined() {
		s.Roster = m.roster.digest
	}
	switch st.Phase {
	case wire.Free:
		s.Willing = m.forming.willing
	case wire.Voted:
		s.View.Cluster = st.Vote
	case wire.Joined:
		s.View, s.Past.Names = st.View.ViewID, nil
		s.Stranded, s.Restarting, s.WantsView, s.Accuses = m.seat.stranded, m.silence != 0, m.wantsView(), m.accuses()
	}
	if !sameNews(&s, old) {
		news := s
		news.Hears = slices.Clone(s.Hears)
		m.said = &news
	}
}

// sameNews compares the fields that change within one process. Past.Names changes only with others.
func sameNews(a, b *wire.Status) bool {
	return a.Member == b.Member && a.Phase == b.Phase && a.View == b.View && a.Past.Floor == b.Past.Floor &&
		a.Leased == b.Leased && a.Stranded == b.Stranded && a.Closing == b.Closing && a.WantsView == b.WantsView &&
		a.Willing == b.Willing && a.Restarting == b.Restarting && a.Accuses == b.Accuses && a.Recovery == b.Recovery &&
		a.Unlisted == b.Unlisted && a.Roster == b.Roster && slices.Equal(a.Hears, b.Hears)
}

// hears lists the incarnations that answer pings, but for members that take no lock messages.
func (m *Machine) hears() []uint64 {
	list, stalled := m.beat.hears[:0], m.stalled()
	for _, p := range m.peers.all {
		if !p.heard {
			continue
		}
		if stalled != 0 {
			if i := slices.Index(m.seat.peers, p); i >= 0 && stalled.Has(i) {
				continue
			}
		}
		list = append(list, p.status.Incarnation)
	}
	m.beat.hears = list
	return list
}
