package discovery

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/system"
)

// A GuestLookup finds the members that a guest may connect to first. A guest takes no part in gossip, and learns of the
// other members from its host.
type GuestLookup struct {
	lookups []func(context.Context) ([]netip.AddrPort, error)
}

// NewGuestLookup checks the entries of Join. Each function in more that is not nil supplies further entries.
func NewGuestLookup(network system.Network, port uint16, join []string, more ...func(context.Context) ([]string, error)) (*GuestLookup, error) {
	s, r := &GuestLookup{}, resolver{network, port}
	for _, entry := range join {
		e, err := r.parse(entry)
		if err != nil {
			return nil, fmt.Errorf("the Join entry %w", err)
		}
		s.lookups = append(s.lookups, func(ctx context.Context) ([]netip.AddrPort, error) { return r.resolve(ctx, e) })
	}
	for _, find := range more {
		if find != nil {
			s.lookups = append(s.lookups, func(ctx context.Context) ([]netip.AddrPort, error) { return r.find(ctx, find) })
		}
	}
	return s, nil
}

// Run looks the addresses up until ctx ends. It checks needed at once and then at intervals, and does the lookups only
// if needed returns true. It reports the addresses, and the first error of any lookup. A lookup that fails keeps its
// previous addresses.
func (s *GuestLookup) Run(ctx context.Context, site *atomic.Uint64, needed func() bool, report func(addrs []string, err error)) {
	caller := &guestCaller{site: site}
	defer caller.close()
	ctx = system.WithCaller(ctx, caller)
	found := make([][]netip.AddrPort, len(s.lookups))
	for pause := maxPauseAlone; ctx.Err() == nil; pause = min(2*pause, maxPauseUnreachable) {
		if needed() {
			err := s.lookUp(ctx, found)
			var addrs []string
			for _, addr := range slices.Concat(found...) {
				addrs = append(addrs, addr.String())
			}
			slices.Sort(addrs)
			report(slices.Compact(addrs[:min(len(addrs), maxJoinAddrs)]), err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// lookUp runs all lookups concurrently, and stores the addresses from lookup i in found[i].
func (s *GuestLookup) lookUp(ctx context.Context, found [][]netip.AddrPort) error {
	ctx, cancel := context.WithTimeout(ctx, maxPause)
	defer cancel()
	errs := make([]error, len(found))
	var lookups sync.WaitGroup
	for i, lookup := range s.lookups {
		lookups.Go(func() {
			var addrs []netip.AddrPort
			if addrs, errs[i] = lookup(ctx); addrs != nil {
				found[i] = addrs
			}
		})
	}
	lookups.Wait()
	return cmp.Or(errs...)
}
