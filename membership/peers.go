package membership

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

// A peerTable holds the addresses that the node keeps in touch with, and decides which of them are heard.
type peerTable struct {
	*env
	byAddr  map[string]*peer
	all     []*peer // Sorted by address.
	changed bool    // An address has come or gone since the last step.
}

func (t *peerTable) check() error {
	for i, p := range t.all {
		switch {
		case p.addr == t.cfg.Addr:
			return fmt.Errorf("the peer %s is this node", p.addr)
		case i > 0 && t.all[i-1].addr >= p.addr:
			return fmt.Errorf("the peer %s is out of order", p.addr)
		case p.heard && p.status == nil:
			return fmt.Errorf("the peer %s is heard and has sent nothing", p.addr)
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

// add returns the peer at addr, which it adds if the table has fewer than limit. It returns nil for this node.
func (t *peerTable) add(addr string, limit int) *peer {
	if p := t.byAddr[addr]; p != nil || addr == t.cfg.Addr || len(t.all) >= limit {
		return p
	}
	p := &peer{
		addr: addr, answered: longAgo, echoed: longAgo, asked: wire.Never, due: true, sought: t.now, needed: t.now,
		connected: longAgo, wrote: longAgo, faulted: longAgo, otherVersion: longAgo, stream: newStream(t.env),
	}
	at, _ := slices.BinarySearchFunc(t.all, addr, func(p *peer, addr string) int { return strings.Compare(p.addr, addr) })
	t.all = slices.Insert(t.all, at, p)
	t.byAddr[addr], t.changed, t.dirty = p, true, true
	return p
}

// replace makes addrs the only addresses that have the given source.
func (t *peerTable) replace(s source, addrs []string) {
	for _, p := range t.all {
		p.setSource(s, false)
	}
	limit := maxStrangers
	if s == fromView {
		limit = wire.MaxPeers
	}
	for _, addr := range addrs {
		if p := t.add(addr, limit); p != nil {
			p.setSource(s, true)
		}
	}
}

// discover takes in what discovery has suggested.
func (t *peerTable) discover(h *wire.Hints) {
	t.replace(fromJoin, h.JoinAddrs)
	t.replace(fromGossip, h.Alive)
	for _, p := range t.all {
		p.buried = p.source&fromGossip == 0 && slices.Contains(h.Dead, p.addr)
	}
}

// remove forgets an address, which has become this node's own.
func (t *peerTable) remove(addr string) {
	t.all = slices.DeleteFunc(t.all, func(p *peer) bool { return p.addr == addr })
	delete(t.byAddr, addr)
	t.changed = true
}

// onConnect notes that a connection was made.
func (t *peerTable) onConnect(addr string) {
	if p := t.byAddr[addr]; p != nil {
		t.dirty = true
		p.connected, p.fault = t.now, nil
		t.otherVersionGone(p)
	}
}

// onFault notes that a connection failed.
func (t *peerTable) onFault(addr string, f wire.Fault) {
	p := t.byAddr[addr]
	if f.Kind == wire.OtherVersion { // It may have called this node from an address that Join does not have.
		p = t.add(addr, maxStrangers)
	}
	if p == nil {
		return
	}
	unchanged := f.Kind == wire.Unreachable && p.fault != nil && p.fault.Kind == f.Kind && p.fault.Vacant == f.Vacant
	t.dirty = t.dirty || !unchanged
	p.fault, p.faulted = &f, t.now
	if f.Kind == wire.OtherVersion {
		p.otherVersion = t.now + max(10*t.timing.lease(), faultLasts)
	} else if p.replaced() {
		t.otherVersionGone(p)
	}
	if f.Kind != wire.Unreachable {
		t.warn(p, fmt.Sprintf("%s: %s", addr, f.Detail))
	}
}

// otherVersionGone notes that any node of another version at the peer's address has stopped. Its guests may count
// on it for another lease, and one that was only out of reach calls again within a second.
func (t *peerTable) otherVersionGone(p *peer) {
	p.otherVersion = min(p.otherVersion, t.now+max(outlast(t.timing.lease()), time.Second+meetingTime))
}

// warn logs a peer's trouble once, until the peer has been lost and heard again.
func (t *peerTable) warn(p *peer, trouble string) {
	if !p.warned {
		p.warned = true
		t.emit(wire.Trouble, trouble)
	}
}

// onMessage records what a message says of its sender. It returns the sender, or nil if the message is to be ignored.
func (t *peerTable) onMessage(c *wire.Control) *peer {
	if c.IsDatagram() && !t.acceptDatagram(c) {
		return nil
	}
	s, own := c.From, c.From.Boot == t.status.Boot
	answer := t.answersRecentPing(c)
	if own || answer && c.Echo.To != s.Addr {
		t.noteAlias(c.Echo.To)
		answer = false
	}
	if own {
		return nil
	}
	p := t.add(s.Addr, maxStrangers)
	if p == nil {
		return nil
	}
	t.dirty = t.dirty || !p.heard
	p.needed, p.wrote = t.now, t.now
	switch {
	case p.status != nil && p.status.Boot == s.Boot:
		if s.Version > p.status.Version {
			p.status, t.dirty = s, true
		}
	case !p.heard || answer && c.Echo.Sent >= p.echoed: // This is a new process at the address.
		p.sought = max(p.sought, p.answered)
		p.status, p.heard, p.answered, p.stream = s, false, longAgo, newStream(t.env)
		p.due, t.dirty = !answer, true
	default: // Either the sender or the process that we know is gone, and a ping will tell which.
		t.cfg.Marks.Hit("membership: two processes at one address")
		p.due, t.dirty = true, true
		if c.Kind == wire.Ping { // An answer that acknowledges nothing spares the sender a second try.
			t.sendPong(p, c, false)
		}
		return nil
	}
	p.stream.onMessage(c, t.answersPing(c) && c.Echo.To == p.addr)
	if answer {
		p.warned = p.warned && p.heard
		p.answered, p.echoed, p.asked = t.now, max(p.echoed, c.Echo.Sent), wire.Never
		p.roundTrip, p.heard, p.alias, p.fault = t.now-c.Echo.Sent, true, false, nil
	}
	return p
}

// acceptDatagram is rule L8. A datagram counts only from the process that the node knows through its stream.
func (t *peerTable) acceptDatagram(c *wire.Control) bool {
	p := t.byAddr[c.From.Addr]
	return p != nil && p.status != nil && p.status.Boot == c.From.Boot && p.stream.accept(c.Serial)
}

func (t *peerTable) answersPing(c *wire.Control) bool {
	return c.Kind == wire.Pong && c.Echo.Boot == t.status.Boot && c.Echo.Sent <= t.now
}

func (t *peerTable) answersRecentPing(c *wire.Control) bool {
	return t.answersPing(c) && t.now-c.Echo.Sent < t.timing.lease()
}

func (t *peerTable) noteAlias(addr string) {
	if p := t.byAddr[addr]; p != nil {
		t.cfg.Marks.Hit("membership: dialled an alias")
		t.dirty = t.dirty || !p.alias
		p.alias, p.asked, p.fault = true, wire.Never, nil
	}
}

// review notices who has stopped answering, and forgets addresses that nothing refers to.
func (t *peerTable) review() {
	timeout, crowded := t.timing.answerTimeout(), len(t.all) > maxStrangers
	t.all = slices.DeleteFunc(t.all, func(p *peer) bool {
		if p.heard = p.heard && !t.await(p.answered+timeout); !p.heard {
			t.wakeAt(p.wrote + timeout)
			t.wakeAt(p.faulted + faultLasts)
		}
		p.stream.review(p.status)
		// A peer that is known to be slow gets longer, since a new connection would take it several round trips.
		silent := p.asked != wire.Never && t.now >= p.asked+min(timeout+2*p.roundTrip, t.timing.lease())
		if silent || p.heard && p.stream.needsRedial() {
			t.out.Redial, p.asked = append(t.out.Redial, p.addr), wire.Never
		}
		if p.heard && p.status.Name == t.cfg.Name {
			t.warn(p, nameClash(p))
		}
		if !t.await(p.otherVersion) || p.source != 0 || p.heard {
			p.needed = t.now
			return false
		}
		if !crowded && t.now < p.needed+forgetAfter {
			return false
		}
		delete(t.byAddr, p.addr)
		t.changed = true
		return true
	})
}

// find returns the first peer that matches, or nil.
func (t *peerTable) find(match func(*peer) bool) *peer {
	if i := slices.IndexFunc(t.all, match); i >= 0 {
		return t.all[i]
	}
	return nil
}

// findHeard returns the first peer that is heard and whose status matches, or nil.
func (t *peerTable) findHeard(match func(*wire.Status) bool) *peer {
	return t.find(func(p *peer) bool { return p.heard && match(p.status) })
}

// leased returns a peer that says that it has a lease, in any cluster, or nil. It takes the word of a peer that
// writes without answering.
func (t *peerTable) leased() *peer {
	return t.find(func(p *peer) bool {
		return p.status != nil && p.status.Leased && (p.heard || t.wroteLately(p) && !p.replaced())
	})
}

// refusing returns an address from Join at which a node refuses this node's secret or certificate, or nil.
func (t *peerTable) refusing() *peer {
	return t.find(func(p *peer) bool { return p.source&fromJoin != 0 && p.failedWith(wire.Refused, t.now) })
}

// ofOtherVersion returns an address at which a node of another wire version may be granting locks, or nil.
func (t *peerTable) ofOtherVersion() *peer {
	return t.find(func(p *peer) bool { return t.now < p.otherVersion })
}

// aliveButUnheard reports whether a peer that does not answer pings still sends messages or takes connections.
func (t *peerTable) aliveButUnheard(p *peer) bool {
	takesConnections := p.connected > p.answered && p.fault == nil
	writes := p.wrote > p.answered && t.wroteLately(p)
	return !p.heard && !p.alias && (takesConnections || writes)
}

func (t *peerTable) wroteLately(p *peer) bool { return t.now < p.wrote+t.timing.answerTimeout() }

// presentHosts returns how many founders count against the absent hosts of Join: this node, the seeds, and the hosts
// of Join. Other nodes do not count, since each side of a split may have any number of them.
func (t *peerTable) presentHosts(c *census) int {
	return len(c.names(func(s *wire.Status) bool {
		p := t.byAddr[s.Addr]
		return s.Name == t.cfg.Name || isSeed(s) || p != nil && p.source&fromJoin != 0
	}))
}

// absentHosts returns the entries of Join with a host that is none of the founders, and how many hosts that makes.
func (t *peerTable) absentHosts(join []wire.JoinEntry, c *census) (entries []string, hosts int) {
	for _, entry := range join {
		absent := entry.Hosts
		for _, addr := range entry.Addrs {
			if p := t.byAddr[addr]; p != nil && (p.alias || c.hasAddr(addr)) {
				absent--
			}
		}
		if absent > 0 {
			entries, hosts = append(entries, entry.Text), hosts+absent
		}
	}
	return entries, hosts
}
