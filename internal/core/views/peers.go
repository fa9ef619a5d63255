package views

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// maxStrangers leaves room in the table for the members of any view.
const maxStrangers = wire.MaxPeers - algo.MaxMembers

// A peer is an address that the node pings, and what it knows of the process there.
type peer struct {
	addr   string
	status *wire.Status // Nil until it has spoken.
	alias  bool         // Whoever answers there advertises another address.

	// Incarnations and cluster ids have no order in time, so a status counts only while its process
	// answers recent pings.
	heard     bool
	answered  wire.Time // When the latest answer came.
	echoed    wire.Time // When the ping that it answered was sent.
	asked     wire.Time // When the first unanswered ping was sent, or wire.Never.
	pinged    wire.Time // When the latest ping was sent.
	roundTrip time.Duration
	due       bool // It is to be pinged at once.

	seed, alive, dead, inView bool      // Who speaks for it: Join, gossip, the newest view.
	listed                    bool      // The roster does.
	spoke                     wire.Time // The last time that it, or anything for it, did.
	sought                    wire.Time // When it was added, or an earlier process there last answered.

	wrote    wire.Time // When its latest message came.
	ailed    wire.Time // When it last said that it cannot save,
	seat     int64     // and the base of the view that it was then in, or zero.
	absent   wire.Time // When it was last known that no node of this cluster is there.
	met      wire.Time // When the latest connection was made.
	fault    *wire.Fault
	faulted  wire.Time
	warned   bool      // Its trouble has been logged.
	fit      wire.Time // Since when it could have been admitted, or wire.Never.
	recovery uint64    // The last recovery of its that this node has heeded.
}

type peerTable struct {
	byAddr  map[string]*peer
	all     []*peer // Sorted by address.
	changed bool
}

func (t *peerTable) check(self string) error {
	for i, p := range t.all {
		if p.addr == self || i > 0 && t.all[i-1].addr >= p.addr || p.heard && p.status == nil {
			return fmt.Errorf("the peer %s is this node, is out of order, or is heard and has not spoken", p.addr)
		}
	}
	if len(t.all) != len(t.byAddr) || len(t.all) > wire.MaxPeers {
		return fmt.Errorf("it lists %d peers, and has the addresses of %d", len(t.all), len(t.byAddr))
	}
	return nil
}

// changes returns all the addresses, or nil if they are as before.
func (t *peerTable) changes() []string {
	if !t.changed {
		return nil
	}
	t.changed = false
	addrs := make([]string, len(t.all))
	for i, p := range t.all {
		addrs[i] = p.addr
	}
	return addrs
}

// peerAt returns the peer at addr, which it adds if there is room. It returns nil for this node.
func (m *Machine) peerAt(addr string, room int) *peer {
	t := &m.peers
	if p := t.byAddr[addr]; p != nil || addr == m.cfg.Addr || len(t.all) >= room {
		return p
	}
	p := &peer{
		addr: addr, answered: longAgo, echoed: longAgo, asked: wire.Never, due: true,
		sought: m.now, spoke: m.now, met: longAgo, wrote: longAgo, ailed: longAgo, absent: longAgo, faulted: longAgo, fit: wire.Never,
	}
	at, _ := slices.BinarySearchFunc(t.all, addr, func(p *peer, addr string) int { return strings.Compare(p.addr, addr) })
	t.all = slices.Insert(t.all, at, p)
	t.byAddr[addr], t.changed, m.stale = p, true, true
	return p
}

// Discover replaces what discovery has suggested.
func (m *Machine) Discover(now wire.Time, h wire.Hints) {
	m.now, m.stale = now, true
	m.looking, m.lost = h.Looking, h.Lost
	if h.Self != "" && h.Self != m.cfg.Addr {
		m.move(h.Self)
	}
	for _, addr := range slices.Concat(h.Seeds, h.Alive) {
		m.peerAt(addr, maxStrangers)
	}
	for _, p := range m.peers.all {
		p.seed, p.alive = slices.Contains(h.Seeds, p.addr), slices.Contains(h.Alive, p.addr)
		p.dead = !p.alive && slices.Contains(h.Dead, p.addr)
	}
}

// move gives the running node another address. It keeps its seat, and asks for a view that has it.
func (m *Machine) move(addr string) {
	m.cfg.Marks.Hit("views: moved while running")
	t := &m.peers
	m.cfg.Addr, t.changed = addr, true
	t.all = slices.DeleteFunc(t.all, func(p *peer) bool { return p.addr == addr })
	delete(t.byAddr, addr)
	m.pinView()
	m.announce()
}

// pinView keeps the node in touch with the newest view that it knows, even after leaving it.
func (m *Machine) pinView() {
	for _, p := range m.peers.all {
		p.inView = false
	}
	if m.state.View == nil {
		return
	}
	for _, member := range m.state.View.Members {
		if p := m.peerAt(member.Addr, wire.MaxPeers); p != nil {
			p.inView = true
		}
	}
}

// Meet reports a connection that was made.
func (m *Machine) Meet(now wire.Time, addr string) {
	m.now = now
	if p := m.peers.byAddr[addr]; p != nil {
		m.stale = true
		p.met, p.fault = now, nil
	}
}

// Fail reports a connection that failed.
func (m *Machine) Fail(now wire.Time, addr string, f wire.Fault) {
	m.now = now
	p := m.peers.byAddr[addr]
	if p == nil {
		return
	}
	m.stale = m.stale || f.Kind != wire.Unreachable || p.fault == nil || p.fault.Kind != f.Kind || p.fault.Vacant != f.Vacant
	p.fault, p.faulted = &f, now
	if p.declined() {
		p.absent = now
	}
	if f.Kind != wire.Unreachable {
		m.warn(p, fmt.Sprintf("%s: %s", addr, f.Detail))
	}
}

// warn logs a peer's trouble once, until the peer has been lost and heard again.
func (m *Machine) warn(p *peer, trouble string) {
	if !p.warned {
		p.warned = true
		m.event(wire.Trouble, trouble)
	}
}

// note records what a message says of its sender, and returns the sender, or nil to ignore it.
func (m *Machine) note(c *wire.Control) *peer {
	s := c.From
	answer := c.Kind == wire.Pong && c.Echo.Boot == m.said.Boot &&
		c.Echo.Sent <= m.now && c.Echo.Sent > m.now-m.timing().lease()
	if s.Boot == m.said.Boot || answer && c.Echo.To != s.Addr {
		if dialled := m.peers.byAddr[c.Echo.To]; dialled != nil {
			m.cfg.Marks.Hit("views: dialled an alias")
			m.stale = m.stale || !dialled.alias
			dialled.alias, dialled.asked, dialled.fault = true, wire.Never, nil
		}
		answer = false
	}
	if s.Boot == m.said.Boot {
		return nil
	}
	p := m.peerAt(s.Addr, maxStrangers)
	if p == nil {
		return nil
	}
	m.stale = m.stale || !p.heard && m.recovery.begun
	p.spoke, p.wrote = m.now, m.now
	switch {
	case c.Kind == wire.Ailing:
		p.ailed, p.seat = m.now, 0
		if s.Phase == wire.Joined {
			p.seat = s.Past.Base
		}
		return nil
	case p.status != nil && p.status.Boot == s.Boot:
		if s.Version > p.status.Version {
			p.status, m.stale = s, true
		}
	case !p.heard || answer && c.Echo.Sent >= p.echoed:
		p.sought = max(p.sought, p.answered)
		p.status, p.heard, p.answered, p.fit = s, false, longAgo, wire.Never
		p.due, m.stale = !answer, true
	default: // Either this process or the one that we know is gone. A ping will tell.
		m.cfg.Marks.Hit("views: two processes at one address")
		p.due, m.stale = true, true
		return nil
	}
	if answer {
		m.stale = m.stale || !p.heard || p.echoed < m.seat.since
		p.warned = p.warned && p.heard
		p.answered, p.echoed, p.asked = m.now, max(p.echoed, c.Echo.Sent), wire.Never
		p.roundTrip, p.heard, p.alias, p.fault = m.now-c.Echo.Sent, true, false, nil
	} else if !p.heard {
		m.stale = true
	}
	return p
}

// reviewPeers notices who has gone silent, and forgets addresses that nothing speaks for.
func (m *Machine) reviewPeers() {
	t, silence := &m.peers, m.timing().silence()
	crowded := len(t.all) > maxStrangers
	t.all = slices.DeleteFunc(t.all, func(p *peer) bool {
		p.heard = p.heard && !m.await(p.answered+silence)
		if !p.heard { // What the questions in find.go make of it changes at these times.
			m.wakeAt(p.wrote + silence)
			m.wakeAt(p.faulted + faultLasts)
			m.wakeAt(m.doubtEnds(p))
		}
		// A peer that is known to be slow gets longer: to connect again would take it several round trips.
		if p.asked != wire.Never && m.now >= p.asked+min(silence+2*p.roundTrip, m.timing().lease()) {
			m.out.Redial, p.asked = append(m.out.Redial, p.addr), wire.Never
		}
		if p.heard && p.status.Name == m.cfg.Name {
			m.warn(p, nameClash(p))
		}
		if p.seed || p.alive || p.inView || p.listed || p.heard {
			p.spoke = m.now
			return false
		}
		if !crowded && (m.now < p.spoke+forgetAfter || m.silent(p)) {
			return false
		}
		delete(t.byAddr, p.addr)
		t.changed = true
		return true
	})
}
