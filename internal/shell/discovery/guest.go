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

	"github.com/peerlock/peerlock/internal/host"
)

// Seeds are where a guest looks for members. It takes no part in gossip, and learns of the rest from its host.
type Seeds struct {
	lookups []func(context.Context) ([]netip.AddrPort, error)
}

// NewSeeds checks the entries of Join. Each function that is not nil returns more of them.
func NewSeeds(network host.Network, port uint16, join []string, more ...func(context.Context) ([]string, error)) (*Seeds, error) {
	s, r := &Seeds{}, resolver{network, port}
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

// Follow reports the addresses and the first lookup that fails: at once, and again whenever they are needed, until
// ctx ends. A lookup that fails takes no address away.
func (s *Seeds) Follow(ctx context.Context, site *atomic.Uint64, needed func() bool, report func(addrs []string, err error)) {
	caller := &guestCaller{site: site}
	defer caller.close()
	ctx = host.WithCaller(ctx, caller)
	found := make([][]netip.AddrPort, len(s.lookups))
	for pause := lookAlone; ctx.Err() == nil; pause = min(2*pause, lookAgain) {
		if needed() {
			err := s.lookUp(ctx, found)
			var addrs []string
			for _, addr := range slices.Concat(found...) {
				addrs = append(addrs, addr.String())
			}
			slices.Sort(addrs)
			report(slices.Compact(addrs[:min(len(addrs), maxSeeds)]), err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (s *Seeds) lookUp(ctx context.Context, found [][]netip.AddrPort) error {
	ctx, cancel := context.WithTimeout(ctx, lookIdle)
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
