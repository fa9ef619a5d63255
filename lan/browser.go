package lan

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/host"
)

// listening is how long a call waits for answers to a query. Later ones count for the next call.
const listening = 300 * time.Millisecond

// A browser finds the peers of one node, with a station at each address by which the node may reach them.
type browser struct {
	question string

	mu       sync.Mutex
	closed   bool
	stations map[netip.AddrPort]*station
}

// addressesOf returns where a node asks. A member's advertised address comes first. A guest's have port 0.
func addressesOf(node host.Caller) ([]netip.AddrPort, error) {
	var addrs []netip.AddrPort
	advertised, ips := node.Addr(), node.Candidates()
	if advertised.IsValid() {
		addrs = append(addrs, advertised)
	} else {
		all, err := host.System{}.Addrs()
		if err != nil {
			return nil, err
		}
		ips = slices.DeleteFunc(all, func(ip netip.Addr) bool { return !host.Dialable(ip) })
	}
	for _, ip := range ips {
		if addr := netip.AddrPortFrom(ip, advertised.Port()); !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	if len(addrs) == 0 {
		return nil, errors.New("this machine has no address but loopback: check that its network is up")
	}
	return addrs, nil
}

// find sends the queries that are due, and returns the other nodes that have been heard at addrs.
func (b *browser) find(ctx context.Context, addrs []netip.AddrPort) ([]string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil, net.ErrClosed
	}
	for addr := range b.stations {
		if !slices.Contains(addrs, addr) {
			b.drop(addr)
		}
	}
	asked, errs := make([]bool, len(addrs)), make([]error, len(addrs))
	for i, addr := range addrs {
		if asked[i], errs[i] = b.askAt(addr); errs[i] != nil {
			b.drop(addr) // The next call starts afresh, with no wait.
		}
	}
	if slices.Contains(asked, true) {
		select {
		case <-time.After(listening):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}

	var peers []string
	for _, s := range b.stations {
		for _, node := range s.cache.nodes() {
			if !slices.Contains(addrs, node) {
				peers = append(peers, node.String())
			}
		}
	}
	slices.Sort(peers)
	// A guest needs any one network. A member that finds nobody reports a fault at its advertised address.
	if guest := addrs[0].Port() == 0; len(peers) > 0 || guest && slices.Contains(errs, nil) {
		return slices.Compact(peers), nil
	}
	return nil, errs[0]
}

// askAt opens a station at addr unless there is one, and reports whether that sent a query.
func (b *browser) askAt(addr netip.AddrPort) (bool, error) {
	link, err := linkOf(addr.Addr())
	if err != nil {
		return false, err
	}
	s := b.stations[addr]
	if s == nil || s.link != link.Index {
		b.drop(addr)
		if s, err = openStation(link, zone{b.question, addr}); err != nil {
			return false, err
		}
		b.stations[addr] = s
	}
	return s.ask(time.Now())
}

func (b *browser) drop(addr netip.AddrPort) {
	if s := b.stations[addr]; s != nil {
		s.close()
		delete(b.stations, addr)
	}
}

func (b *browser) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	for addr := range b.stations {
		b.drop(addr)
	}
}
