package views

import "github.com/peerlock/peerlock/internal/wire"

// hosts is G5: the signs, to a founder, that some host may be alive. Such a sign also ends when the host dies,
// and its guests then still count on its promises.
type hosts struct {
	member sign   // It hears a member of a view that may work.
	few    sign   // The founders are too few, so the rest may be a cluster. A recovery overrides this and the next.
	silent sign   // An address is silent (F2),
	addr   string // most lately this one.
}

// A sign counts for lease + margin after it was last seen.
type sign struct {
	seen bool // At the last look.
	ends wire.Time
}

func (m *Machine) look(s *sign, seen bool) {
	if s.seen {
		s.ends = m.now + outlast(m.longestLease())
	}
	s.seen = seen
	m.wakeAt(s.ends)
}

func (m *Machine) reviewHosts(c *census, complete bool) {
	h := &m.hosts
	m.look(&h.member, c.running != nil || c.waiting != nil)
	// An earlier process of this node may have promised too, and left no trace.
	m.bound = max(m.bound, h.member.ends, m.started+outlast(m.longestLease()))
	if m.cfg.Roster { // F5 has a wait of its own.
		return
	}
	m.look(&h.few, m.cfg.Expect > 0 && !complete)
	// A process takes over a lease from its start to be a host by itself (F3, G5), so a brief silence hides none.
	p := m.findPeer(func(p *peer) bool { return m.silent(p) && m.await(p.absent+m.timing().lease()) })
	if m.look(&h.silent, p != nil); p != nil {
		h.addr = p.addr
	}
}
