package transport

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/peerlock/peerlock/internal/wire"
)

// A place is how a node came by its addresses, which decides what it does when the machine's change.
type place struct {
	bind, first    netip.AddrPort // First is what was advertised at the start.
	setting, given string         // Which setting that came from, and the host in it.
	chosen         bool           // No setting names an address, so another may be chosen.

	local []netip.Addr // The machine's addresses at the start. One behind NAT is not among them.
}

// relocate is host.Gossip's Relocate.
func (t *Transport) relocate() (netip.AddrPort, error) {
	was := t.id.advertises()
	ips, err := t.id.network.Addrs()
	if err != nil { // To know nothing of the addresses is not to have lost one.
		return was, nil //nolint:nilerr // As above.
	}
	ip, err := t.place.review(was.Addr(), ips, &t.id.use)
	if err != nil || ip == was.Addr() {
		return was, err
	}
	t.id.addr.Store(new(netip.AddrPortFrom(ip, was.Port())))
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.peers { // Their connections come from the old address, and nothing would say that they are dead.
		p.controls.redial()
		p.batches.redial()
	}
	return t.id.advertises(), nil
}

// review returns what to advertise in place of current, on a machine that has ips.
func (p *place) review(current netip.Addr, ips []netip.Addr, use *addressUse) (netip.Addr, error) {
	gone := func(ip netip.Addr) bool { return slices.Contains(p.local, ip) && !slices.Contains(ips, ip) }
	const lost = "this machine no longer has the address %s that %s gives: bring it back, or restart the node with a new %[2]s"
	switch first := p.first.Addr(); {
	case gone(p.bind.Addr()):
		return current, fmt.Errorf(lost, p.bind.Addr(), "Bind")
	case !p.chosen && gone(first):
		return current, fmt.Errorf(lost, first, p.setting)
	case !p.chosen:
		return first, nil
	}
	switch used, found := use.review(p.first.Addr(), current, ips); {
	case found:
		return used, nil
	case slices.Contains(ips, p.first.Addr()): // What stood in while a link was down may lead nowhere.
		return p.first.Addr(), nil
	case slices.Contains(ips, current):
		return current, nil
	}
	// Between two leases of DHCP, a machine may have only addresses of a family that its peers lack.
	ip, err := choose(slices.DeleteFunc(slices.Clone(ips), func(ip netip.Addr) bool { return ip.Is4() != current.Is4() }))
	if errors.Is(err, errOffline) {
		err = errors.New("it has none to take its place: check its network")
	}
	if err != nil {
		return current, fmt.Errorf("this machine no longer has the address %s, and %w", current, err)
	}
	return ip, nil
}

// misnamed returns a fault if the advertised address is a host name's, yet only good on this machine.
// Debian maps a machine's name to 127.0.1.1. Whoever writes localhost or a number means loopback.
func (p *place) misnamed() error {
	_, err := netip.ParseAddr(p.given)
	if err == nil || p.chosen || !p.first.Addr().IsLoopback() || strings.HasPrefix(p.given, "localhost") {
		return nil
	}
	return fault(wire.Refused, "this node's %s %q stands for %s here (see /etc/hosts), which other machines cannot dial; "+
		"set %[1]s to an address that they can", p.setting, p.given, p.first.Addr())
}

// reachableBy returns why the node at the other end of c could not call this one back, or nil.
func (id *identity) reachableBy(c net.Conn) error {
	if _, remote := localEnd(c); !remote {
		return nil
	}
	return id.misnamed
}
