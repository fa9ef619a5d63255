// Package memnet is an in-memory network for tests. It opens no socket and starts no goroutine. A goroutine that waits
// on it is durably blocked, so it works in the virtual time of testing/synctest.
//
//	network := memnet.New()
//	a, b := network.Host("10.0.0.1"), network.Host("10.0.0.2") // Each is a host.Network.
//	network.Cut(a, b)
//
// A cut causes no errors, like a real one. Packets are lost and dials hang. Data written to a connection is held, and
// arrives when the cut heals.
package memnet

import (
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Network joins hosts. It and all that belongs to it are safe for concurrent use.
type Network struct {
	mu     sync.Mutex
	hosts  map[netip.Addr]*Host
	names  map[string][]netip.Addr
	cuts   map[link]bool
	delay  time.Duration
	pipes  map[*pipe]bool // pipes holds the pipes whose reading end is open.
	healed signal

	largestPacket int
}

// A link is one direction between two addresses. It stays the same when a Host is replaced.
type link struct{ from, to netip.Addr }

// New returns a network with no hosts, no names and no delay.
func New() *Network {
	return &Network{
		hosts: map[netip.Addr]*Host{}, names: map[string][]netip.Addr{},
		cuts: map[link]bool{}, pipes: map[*pipe]bool{},
	}
}

// Host adds a machine with the given IP addresses, and loopback. If the first address is that of an
// earlier Host, the new one takes its place and its cuts: this is how a crashed one restarts.
func (n *Network) Host(ips ...string) *Host {
	n.mu.Lock()
	defer n.mu.Unlock()
	h := &Host{
		net: n, id: append(parse(ips), loopback)[0], nextPort: firstFreePort,
		listeners: map[uint16]*listener{}, sockets: map[uint16]*packetConn{}, conns: map[*conn]bool{},
	}
	h.claim(ips)
	return h
}

// SetName makes a DNS name resolve to ips, which may be none. A name that was never set fails.
func (n *Network) SetName(name string, ips ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.names[canonical(name)] = parse(ips)
}

// RemoveName makes a DNS name fail again.
func (n *Network) RemoveName(name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.names, canonical(name))
}

// SetDelay sets how long data takes from one host to another.
func (n *Network) SetDelay(delay time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.delay = delay
}

// Cut stops all traffic between two hosts.
func (n *Network) Cut(a, b *Host) {
	n.CutOneWay(a, b)
	n.CutOneWay(b, a)
}

// CutOneWay stops the traffic from one host to another. Connections that are open still carry data
// the other way, but no new one can be made.
func (n *Network) CutOneWay(from, to *Host) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts[link{from.id, to.id}] = true
}

// Heal ends every cut. It thaws no host and unblocks no UDP.
func (n *Network) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.cuts)
	n.reopen()
}

// open reports whether traffic passes from one host to another.
func (n *Network) open(from, to *Host) bool {
	offline := from.ips[0] == loopback
	return from == to || !offline && !from.frozen && !to.frozen && !n.cuts[link{from.id, to.id}]
}

// reopen lets through whatever was waiting for a link that is now open.
func (n *Network) reopen() {
	for p := range n.pipes {
		p.release()
	}
	n.healed.raise()
}

// wait unlocks the network until s is raised, done is closed, or the time until has come. A zero time means no
// deadline.
func (n *Network) wait(s *signal, done <-chan struct{}, until time.Time) {
	if s.raised == nil {
		s.raised = make(chan struct{})
	}
	raised := s.raised
	n.mu.Unlock()
	defer n.mu.Lock()
	var expired <-chan time.Time
	if !until.IsZero() {
		expired = time.After(time.Until(until))
	}
	select {
	case <-raised:
	case <-done:
	case <-expired:
	}
}

// A signal wakes all who wait on it. The network's mutex guards it.
type signal struct{ raised chan struct{} }

func (s *signal) raise() {
	if s.raised != nil {
		close(s.raised)
		s.raised = nil
	}
}

// passed reports whether t is set and has come.
func passed(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }

// earlier returns the earlier of two times. A zero time means never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

var errTimeout = os.ErrDeadlineExceeded

func parse(ips []string) []netip.Addr {
	addrs := make([]netip.Addr, len(ips))
	for i, ip := range ips {
		addrs[i] = netip.MustParseAddr(ip)
	}
	return slices.Clip(addrs)
}

func canonical(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }
