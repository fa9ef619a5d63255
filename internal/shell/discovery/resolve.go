package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/peerlock/peerlock/internal/host"
)

// A resolver turns entries like those of Join into addresses.
type resolver struct {
	network host.Network
	port    uint16 // Stands in where an entry has none.
}

func (r resolver) parse(entry string) (host.Endpoint, error) {
	e, err := host.ParseEndpoint(entry, r.port)
	ip, _ := netip.ParseAddr(e.Host)
	switch {
	case err != nil:
	case e.Host == "" || ip.IsUnspecified():
		err = errors.New("write the host of a peer, such as 127.0.0.1:7946")
	case e.Port == 0:
		err = errors.New("write the port on which the peer listens")
	default:
		return e, nil
	}
	return e, fmt.Errorf("%q is no address: %w", entry, err)
}

func (r resolver) resolve(ctx context.Context, e host.Endpoint) ([]netip.AddrPort, error) {
	addrs, err := e.Resolve(ctx, r.network)
	if err != nil {
		return nil, fmt.Errorf("the name %q does not resolve (%w); check Join and DNS", e.Host, err)
	}
	return addrs, nil
}

// find asks the user's function. One bad entry does not spoil the rest.
func (r resolver) find(ctx context.Context, find func(context.Context) ([]string, error)) ([]netip.AddrPort, error) {
	entries, err := find(ctx)
	if err != nil {
		return nil, fmt.Errorf("the discovery function failed: %w", err)
	}
	addrs := []netip.AddrPort{}
	var first error
	for _, entry := range entries[:min(len(entries), maxSeeds)] {
		e, err := r.parse(entry)
		if err == nil {
			var more []netip.AddrPort
			more, err = r.resolve(ctx, e)
			addrs = append(addrs, more...)
		}
		first = cmp.Or(first, err)
	}
	if first != nil {
		return addrs, fmt.Errorf("from the discovery function, %w", first)
	}
	return addrs, nil
}
