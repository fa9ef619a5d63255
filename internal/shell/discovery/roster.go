package discovery

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/peerlock/peerlock/internal/format/input"
	"github.com/peerlock/peerlock/internal/host"
	"github.com/peerlock/peerlock/internal/wire"
)

// ReadRoster calls Config.Roster in the background, and gives the outcome to Config.Listed under the same number.
// It calls off the read before. It does not block.
func (d *Discovery) ReadRoster(read uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return
	}
	if d.stopRead != nil {
		d.stopRead()
	}
	ctx, cancel := context.WithTimeout(d.ctx, lookupLasts)
	before, done := d.lastRead, make(chan struct{})
	d.stopRead, d.lastRead = cancel, done
	d.workers.Go(func() {
		defer cancel()
		if before != nil {
			<-before // The user's function gets one call at a time.
		}
		listing := d.listing(ctx)
		close(done)
		if d.ctx.Err() == nil {
			d.cfg.Listed(read, listing)
		}
	})
}

// listing calls Config.Roster, and adds the labels that it has set through its context.
func (d *Discovery) listing(ctx context.Context) wire.Listing {
	call := &host.RosterCall{Life: d.ctx}
	addrs, err := d.roster(host.WithRosterCall(ctx, call))
	if err != nil {
		return wire.Listing{Err: err}
	}
	listing := wire.Listing{Labels: map[string]string{}}
	for _, addr := range addrs {
		listing.Addrs = append(listing.Addrs, addr.String())
		if label := call.Label(addr.Addr()); label != "" {
			listing.Labels[addr.String()] = label
		}
	}
	return listing
}

// roster returns every instance's address, or an error: founders would not wait for one that was left out.
func (d *Discovery) roster(ctx context.Context) ([]netip.AddrPort, error) {
	entries, err := d.cfg.Roster(ctx)
	if err != nil {
		return nil, err
	}
	var list []netip.AddrPort
	for _, entry := range input.List(entries...) {
		e, err := d.parse(entry)
		if err != nil {
			return nil, fmt.Errorf("its entry %w", err)
		}
		addrs, err := e.Resolve(ctx, d.cfg.Gossip.Network)
		if err != nil {
			return nil, fmt.Errorf("its entry %q does not resolve (%w); have Roster give IP addresses", entry, err)
		}
		if slices.ContainsFunc(addrs[1:], func(other netip.AddrPort) bool { return other.Addr().Is4() == addrs[0].Addr().Is4() }) {
			return nil, fmt.Errorf("its entry %q has several addresses, and DNS may be out of date; have Roster give one entry for each instance", entry)
		}
		list = append(list, addrs[0])
	}
	return list, nil
}
