package discovery

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/transport"
)

// namingTimeout bounds the wait for DNS in DefaultName.
const namingTimeout = time.Second

// DefaultName returns the name of a member that was given none. If a DNS name in join resolves to this node alone, that
// is the name, because it survives a change of address. Otherwise the name is the advertised address. The port argument
// is the port of an entry that has none.
func DefaultName(g system.Gossip, join []string, port uint16, expect int) string {
	hostname, _ := os.Hostname() // If this fails, only an entry with the advertised address can match.
	return cmp.Or(nameInJoin(g, join, port, expect, hostname), g.Addr.String())
}

// nameInJoin returns the entry of join that names this node. It returns "" if there is none, or if two nodes might
// choose the same entry.
func nameInJoin(g system.Gossip, join []string, port uint16, expect int, hostname string) string {
	endpoints := resolver{g.Network, port}.distinct(join)
	// The name of a service also resolves to this node alone, as long as this node is the only one up. Join is taken to
	// hold such a name if it has only one entry, or fewer entries than there are seeds.
	if expect == 0 || len(endpoints) < max(expect, 2) {
		return ""
	}
	endpoints = slices.DeleteFunc(endpoints, func(e system.Endpoint) bool { return !usableAsName(e) })
	local, _ := g.Network.Addrs() // If this fails, fewer addresses count as this node's.
	own := ownAddrs{g.Addr, g.Bound, local}

	ctx, cancel := context.WithTimeout(context.Background(), namingTimeout)
	defer cancel()
	answers := make([]chan []netip.AddrPort, len(endpoints))
	for i, e := range endpoints {
		answers[i] = make(chan []netip.AddrPort, 1)
		go func() {
			addrs, _ := e.Resolve(ctx, g.Network) // Discovery will report a name that does not resolve.
			answers[i] <- addrs
		}()
	}

	// A local address need not identify this machine: many machines have 127.0.1.1 or the same bridge address, and a
	// floating address moves. So an entry that lacks the advertised address is only a second choice, and only if it
	// matches the machine's hostname.
	var byHostname string
	for i, e := range endpoints {
		addrs := <-answers[i]
		switch {
		case len(addrs) == 0 || slices.ContainsFunc(addrs, func(addr netip.AddrPort) bool { return !own.has(addr) }):
		case slices.Contains(addrs, g.Addr):
			return nameOf(e)
		case firstLabel(e.Host) == firstLabel(strings.ToLower(hostname)):
			byHostname = cmp.Or(byHostname, nameOf(e))
		}
	}
	return byHostname
}

// distinct parses entries, and drops those that are malformed or repeated.
func (r resolver) distinct(entries []string) (endpoints []system.Endpoint) {
	for _, text := range entries {
		if e, err := r.parse(text); err == nil && !slices.Contains(endpoints, e) {
			endpoints = append(endpoints, e)
		}
	}
	return endpoints
}

// usableAsName reports whether e can be a node's name. An IP address is no better than the advertised address, and
// localhost is a name of every machine.
func usableAsName(e system.Endpoint) bool {
	_, err := netip.ParseAddr(e.Host)
	return err != nil && firstLabel(e.Host) != "localhost" && len(nameOf(e)) <= wire.MaxNodeName
}

// nameOf returns the node name for e. The name includes any port other than the default, even if the entry omitted it,
// because several nodes may share a machine.
func nameOf(e system.Endpoint) string {
	name := strings.TrimSuffix(e.Host, ".")
	if e.Port == transport.DefaultPort {
		return name
	}
	return net.JoinHostPort(name, strconv.Itoa(int(e.Port)))
}

func firstLabel(name string) string {
	label, _, _ := strings.Cut(name, ".")
	return label
}
