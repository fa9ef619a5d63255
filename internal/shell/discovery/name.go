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

	"github.com/peerlock/peerlock/internal/host"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/transport"
)

// namingLasts bounds the wait for DNS in DefaultName.
const namingLasts = time.Second

// DefaultName returns the name of a member that was given none: the host name in join that stands for this node
// alone, which outlasts a change of address, or else the advertised address. Port stands in where an entry has none.
func DefaultName(g host.Gossip, join []string, port uint16, expect int) string {
	hostname, _ := os.Hostname() // Without it, only an entry with the advertised address is taken.
	return cmp.Or(nameInJoin(g, join, port, expect, hostname), g.Addr.String())
}

// nameInJoin returns nothing where two nodes might come to the same name.
func nameInJoin(g host.Gossip, join []string, port uint16, expect int, hostname string) string {
	endpoints := resolver{g.Network, port}.distinct(join)
	// A service's name resolves to one node alone while that is the first to be up. Such a name shows in a Join that
	// has fewer entries than there are seeds, or only one.
	if expect == 0 || len(endpoints) < max(expect, 2) {
		return ""
	}
	endpoints = slices.DeleteFunc(endpoints, func(e host.Endpoint) bool { return !canName(e) })
	local, _ := g.Network.Addrs() // Without them, fewer addresses count as this node's.
	own := ownAddrs{g.Addr, g.Bound, local}

	ctx, cancel := context.WithTimeout(context.Background(), namingLasts)
	defer cancel()
	answers := make([]chan []netip.AddrPort, len(endpoints))
	for i, e := range endpoints {
		answers[i] = make(chan []netip.AddrPort, 1)
		go func() {
			addrs, _ := e.Resolve(ctx, g.Network) // Discovery will report a name that does not resolve.
			answers[i] <- addrs
		}()
	}

	// Many machines have 127.0.1.1, or the address of a bridge, and a floating address moves between them. So an entry
	// that lacks the advertised address is only a second choice, and only if it is the machine's own name.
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

// distinct returns the well-formed entries, each once.
func (r resolver) distinct(entries []string) (endpoints []host.Endpoint) {
	for _, text := range entries {
		if e, err := r.parse(text); err == nil && !slices.Contains(endpoints, e) {
			endpoints = append(endpoints, e)
		}
	}
	return endpoints
}

// canName rules out an IP address, which is no better than the advertised one, and localhost, which every machine is.
func canName(e host.Endpoint) bool {
	_, err := netip.ParseAddr(e.Host)
	return err != nil && firstLabel(e.Host) != "localhost" && len(nameOf(e)) <= wire.MaxNodeName
}

// nameOf keeps a port other than the default, even if the entry left it out, since nodes may share a machine.
func nameOf(e host.Endpoint) string {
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
