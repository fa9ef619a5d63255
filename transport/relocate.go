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

// An addrConfig records where a node's addresses came from. That decides what the node does when the machine's
// addresses change.
type addrConfig struct {
	bind, first    netip.AddrPort // first is the address that was advertised at the start.
	setting, given string         // setting names the setting that first came from, and given is the host in it.
	automatic      bool           // automatic is true if no setting names an address, so the node may change it.

	local []netip.Addr // local holds the machine's addresses at the start. A NAT's public address is not among them.
}

// relocate implements host.Gossip's Relocate.
func (t *Transport) relocate() (netip.AddrPort, error) {
	was := t.id.advertises()
	ips, err := t.id.network.Addrs()
	if err != nil { // Failing to read the addresses does not mean that one is lost.
		return was, nil //nolint:nilerr // The next call tries again.
	}
	ip, err := t.addrConfig.review(was.Addr(), ips, &t.id.use)
	if err != nil || ip == was.Addr() {
		return was, err
	}
	t.id.addr.Store(new(netip.AddrPortFrom(ip, was.Port())))
	t.mu.Lock()
	defer t.mu.Unlock()
	// The connections come from the old address, and no error would show that they are dead.
	for _, p := range t.peers {
		p.controls.redial()
		p.batches.redial()
	}
	return t.id.advertises(), nil
}

// review returns the address to advertise, given the current one and the machine's addresses.
func (p *addrConfig) review(current netip.Addr, ips []netip.Addr, use *addressUse) (netip.Addr, error) {
	gone := func(ip netip.Addr) bool { return slices.Contains(p.local, ip) && !slices.Contains(ips, ip) }
	const lost = "this machine no longer has the address %s that %s gives: bring it back, or restart the node with a new %[2]s"
	switch first := p.first.Addr(); {
	case gone(p.bind.Addr()):
		return current, fmt.Errorf(lost, p.bind.Addr(), "Bind")
	case !p.automatic && gone(first):
		return current, fmt.Errorf(lost, first, p.setting)
	case !p.automatic:
		return first, nil
	}
	switch used, found := use.review(p.first.Addr(), current, ips); {
	case found:
		return used, nil
	case slices.Contains(ips, p.first.Addr()): // A temporary replacement may not reach the peers, so go back.
		return p.first.Addr(), nil
	case slices.Contains(ips, current):
		return current, nil
	}
	// Between two DHCP leases, a machine may have only addresses of an IP version that its peers lack.
	ip, err := onlyRoutable(slices.DeleteFunc(slices.Clone(ips), func(ip netip.Addr) bool { return ip.Is4() != current.Is4() }))
	if errors.Is(err, errOffline) {
		err = errors.New("it has none to take its place: check its network")
	}
	if err != nil {
		return current, fmt.Errorf("this machine no longer has the address %s, and %w", current, err)
	}
	return ip, nil
}

// checkLoopbackName returns a fault if the advertised address is a hostname that resolves to loopback. Debian, for one,
// maps a machine's name to 127.0.1.1. A user who writes localhost or an IP address is taken to mean loopback.
func (p *addrConfig) checkLoopbackName() error {
	_, err := netip.ParseAddr(p.given)
	if err == nil || p.automatic || !p.first.Addr().IsLoopback() || strings.HasPrefix(p.given, "localhost") {
		return nil
	}
	return fault(wire.Refused, "this node's %s %q stands for %s here (see /etc/hosts), which other machines cannot dial; "+
		"set %[1]s to an address that they can", p.setting, p.given, p.first.Addr())
}

// reachableBy returns an error if the node at the other end of c could not dial this node's advertised address.
func (id *identity) reachableBy(c net.Conn) error {
	if _, remote := localEnd(c); !remote {
		return nil
	}
	return id.loopbackErr
}
