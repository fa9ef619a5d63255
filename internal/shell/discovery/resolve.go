package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/peerlock/peerlock/internal/system"
)

// A resolver turns entries like those of Join into addresses.
type resolver struct {
	network system.Network
	port    uint16 // port is the port of an entry that has none.
}

func (r resolver) parse(entry string) (system.Endpoint, error) {
	e, err := system.ParseEndpoint(entry, r.port)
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

func (r resolver) resolve(ctx context.Context, e system.Endpoint) ([]netip.AddrPort, error) {
	addrs, err := e.Resolve(ctx, r.network)
	if err != nil {
		return nil, fmt.Errorf("the name %q does not resolve (%w); check Join and DNS", e.Host, err)
	}
	return addrs, nil
}

// An entry is one entry of Join or of the program's discovery function, with the addresses that it resolves to.
type entry struct {
	text     string
	endpoint system.Endpoint  // endpoint is zero if the text is malformed.
	addrs    []netip.AddrPort // addrs is nil if the endpoint does not resolve.
}

// entries calls the program's discovery function, and resolves what it returns. A bad entry causes an error, but the
// entries are still returned. The result is nil only if the function itself fails.
func (r resolver) entries(ctx context.Context, find func(context.Context) ([]string, error)) ([]entry, error) {
	texts, err := find(ctx)
	if err != nil {
		return nil, fmt.Errorf("the discovery function failed: %w", err)
	}
	entries := []entry{}
	var first error
	for _, text := range texts[:min(len(texts), maxJoinAddrs)] {
		e := entry{text: text}
		if e.endpoint, err = r.parse(text); err == nil {
			e.addrs, err = r.resolve(ctx, e.endpoint)
		}
		entries, first = append(entries, e), cmp.Or(first, err)
	}
	if first != nil {
		return entries, fmt.Errorf("from the discovery function, %w", first)
	}
	return entries, nil
}

// find is like entries, but returns only the addresses.
func (r resolver) find(ctx context.Context, find func(context.Context) ([]string, error)) ([]netip.AddrPort, error) {
	entries, err := r.entries(ctx, find)
	if entries == nil {
		return nil, err
	}
	addrs := []netip.AddrPort{}
	for _, e := range entries {
		addrs = append(addrs, e.addrs...)
	}
	return addrs, err
}
