package lan

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/system"
)

// answerWait is how long a call waits for answers to a query. Later answers are returned by the next call.
const answerWait = 300 * time.Millisecond

// A browser finds the peers of one node. It has an mDNS endpoint at each address through which the node may reach them.
type browser struct {
	question string

	mu        sync.Mutex
	closed    bool
	endpoints map[netip.AddrPort]*endpoint
}

// addressesOf returns the addresses from which a node sends queries. A member's advertised address comes first. A
// guest's addresses have port 0.
func addressesOf(node system.Caller) ([]netip.AddrPort, error) {
	var addrs []netip.AddrPort
	advertised, ips := node.Addr(), node.Candidates()
	if advertised.IsValid() {
		addrs = append(addrs, advertised)
	} else {
		all, err := system.System{}.Addrs()
		if err != nil {
			return nil, err
		}
		ips = slices.DeleteFunc(all, func(ip netip.Addr) bool { return !system.Dialable(ip) })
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
	for addr := range b.endpoints {
		if !slices.Contains(addrs, addr) {
			b.drop(addr)
		}
	}
	queried, errs := make([]bool, len(addrs)), make([]error, len(addrs))
	for i, addr := range addrs {
		if queried[i], errs[i] = b.queryFrom(addr); errs[i] != nil {
			b.drop(addr) // The next call opens a new endpoint, which has no backoff.
		}
	}
	if slices.Contains(queried, true) {
		select {
		case <-time.After(answerWait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}

	var peers []string
	for _, s := range b.endpoints {
		for _, node := range s.cache.nodes() {
			if !slices.Contains(addrs, node) {
				peers = append(peers, node.String())
			}
		}
	}
	slices.Sort(peers)
	// Errors do not matter if a peer was found. Otherwise a guest reports one only if all its addresses failed, and a
	// member reports the error at its advertised address.
	if guest := addrs[0].Port() == 0; len(peers) > 0 || guest && slices.Contains(errs, nil) {
		return slices.Compact(peers), nil
	}
	return nil, errs[0]
}

// queryFrom sends a query from addr if one is due, and reports whether it did. It opens an endpoint there if needed.
func (b *browser) queryFrom(addr netip.AddrPort) (bool, error) {
	link, err := linkOf(addr.Addr())
	if err != nil {
		return false, err
	}
	s := b.endpoints[addr]
	if s == nil || s.link != link.Index {
		b.drop(addr)
		if s, err = openEndpoint(link, zone{b.question, addr}); err != nil {
			return false, err
		}
		b.endpoints[addr] = s
	}
	return s.queryIfDue(time.Now())
}

func (b *browser) drop(addr netip.AddrPort) {
	if s := b.endpoints[addr]; s != nil {
		s.close()
		delete(b.endpoints, addr)
	}
}

func (b *browser) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	for addr := range b.endpoints {
		b.drop(addr)
	}
}
