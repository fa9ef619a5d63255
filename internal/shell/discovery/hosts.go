package discovery

import (
	"net/netip"
	"slices"

	"github.com/peerlock/peerlock/internal/host"
	"github.com/peerlock/peerlock/internal/wire"
)

// ownAddrs tells this node's addresses from those of others.
type ownAddrs struct {
	advertised, bound netip.AddrPort
	local             []netip.Addr // The addresses of the machine's interfaces.
}

// has reports whether addr, dialled from this machine, leads to this node.
func (o ownAddrs) has(addr netip.AddrPort) bool {
	onMachine := addr.Addr().IsLoopback() || slices.Contains(o.local, addr.Addr())
	onEveryInterface := o.bound.Addr().IsUnspecified() && addr.Port() == o.bound.Port()
	return addr == o.advertised || addr == o.bound || onMachine && onEveryInterface
}

// meansSelf also accepts loopback on a machine whose peers are elsewhere, even if the node does not listen there.
// Debian resolves a machine's own name to 127.0.1.1.
func (o ownAddrs) meansSelf(addr netip.AddrPort) bool {
	return o.has(addr) || addr.Addr().IsLoopback() && !o.advertised.Addr().IsLoopback() && addr.Port() == o.bound.Port()
}

// countHosts says how many other hosts each entry stands for, and leaves out the entries that add none.
// It reorders entries.
func countHosts(entries []entry, own ownAddrs) []wire.JoinEntry {
	// A name goes before its addresses, since only the name shows that two of them are one host.
	slices.SortStableFunc(entries, func(a, b entry) int { return len(b.addrs) - len(a.addrs) })
	var counted []wire.JoinEntry
	seenAddrs, seenEntries := map[netip.AddrPort]bool{}, map[host.Endpoint]bool{}
	for _, e := range entries {
		if seenEntries[e.endpoint] {
			continue
		}
		seenEntries[e.endpoint] = true
		var known []netip.AddrPort
		out := wire.JoinEntry{Text: e.text}
		for _, addr := range e.addrs {
			if seenAddrs[addr] || own.meansSelf(addr) {
				known = append(known, addr)
			} else {
				out.Addrs = append(out.Addrs, addr.String())
			}
			seenAddrs[addr] = true
		}
		if out.Hosts = max(hostsAt(e.addrs), 1) - hostsAt(known); out.Hosts > 0 {
			counted = append(counted, out)
		}
	}
	return counted
}

// hostsAt returns how many hosts the addresses of one name stand for. A host may have one of each IP version.
func hostsAt(addrs []netip.AddrPort) int {
	v4 := 0
	for _, addr := range addrs {
		if addr.Addr().Is4() {
			v4++
		}
	}
	return max(v4, len(addrs)-v4)
}
