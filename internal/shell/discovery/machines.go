package discovery

import (
	"net/netip"
	"slices"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
)

// ownAddrs distinguishes this node's addresses from those of other nodes.
type ownAddrs struct {
	advertised, bound netip.AddrPort
	local             []netip.Addr // local holds the addresses of the machine's interfaces.
}

// has reports whether addr, dialled from this machine, leads to this node.
func (o ownAddrs) has(addr netip.AddrPort) bool {
	onMachine := addr.Addr().IsLoopback() || slices.Contains(o.local, addr.Addr())
	onEveryInterface := o.bound.Addr().IsUnspecified() && addr.Port() == o.bound.Port()
	return addr == o.advertised || addr == o.bound || onMachine && onEveryInterface
}

// meansSelf reports whether an entry of Join that resolves to addr refers to this node. Unlike has, it accepts any
// loopback address with the node's port when the node advertises another address, even if the node does not listen
// there. The reason is that Debian resolves a machine's own name to 127.0.1.1.
func (o ownAddrs) meansSelf(addr netip.AddrPort) bool {
	return o.has(addr) || addr.Addr().IsLoopback() && !o.advertised.Addr().IsLoopback() && addr.Port() == o.bound.Port()
}

// countMachines returns how many other machines each entry stands for. It omits the entries that add no machine. It
// reorders entries.
func countMachines(entries []entry, own ownAddrs) []wire.JoinEntry {
	// Names are counted before addresses, because only a name shows that two addresses belong to one machine.
	slices.SortStableFunc(entries, func(a, b entry) int { return len(b.addrs) - len(a.addrs) })
	var counted []wire.JoinEntry
	seenAddrs, seenEntries := map[netip.AddrPort]bool{}, map[system.Endpoint]bool{}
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
		if out.Hosts = max(machinesAt(e.addrs), 1) - machinesAt(known); out.Hosts > 0 {
			counted = append(counted, out)
		}
	}
	return counted
}

// machinesAt returns how many machines the addresses of one name stand for. A machine may have one address of each IP
// version.
func machinesAt(addrs []netip.AddrPort) int {
	v4 := 0
	for _, addr := range addrs {
		if addr.Addr().Is4() {
			v4++
		}
	}
	return max(v4, len(addrs)-v4)
}
