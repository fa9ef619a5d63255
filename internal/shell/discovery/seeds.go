package discovery

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/host"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// lookupLasts bounds one lookup of a name, or one call of Find.
	lookupLasts = 10 * time.Second

	// maxSeeds leaves room among the peers for the nodes that the seeds lead to.
	maxSeeds = wire.MaxPeers / 2
)

// A source is one entry of Join, or Find.
type source struct {
	lookup func(context.Context) ([]netip.AddrPort, error) // Nil for an IP address.
	alone  time.Duration                                   // The longest pause while no other node is known.

	addrs []netip.AddrPort // The last answer. An outage of DNS takes no seed away.
	err   error
	asked bool // A lookup has ended, well or badly.
}

func (d *Discovery) addSources() error {
	d.resolver = resolver{d.cfg.Gossip.Network, d.cfg.Port}
	for _, entry := range d.cfg.Join {
		e, err := d.parse(entry)
		if err != nil {
			return fmt.Errorf("the Join entry %w", err)
		}
		s := &source{alone: 2 * lookAlone}
		if ip, err := netip.ParseAddr(e.Host); err == nil {
			s.addrs = []netip.AddrPort{netip.AddrPortFrom(ip, e.Port)}
		} else {
			s.lookup = func(ctx context.Context) ([]netip.AddrPort, error) { return d.resolve(ctx, e) }
		}
		d.sources = append(d.sources, s)
	}
	if d.cfg.Find != nil {
		d.sources = append(d.sources, &source{lookup: func(ctx context.Context) ([]netip.AddrPort, error) {
			return d.find(host.WithCaller(ctx, caller{d}), d.cfg.Find)
		}, alone: lookIdle})
	}
	return nil
}

// watch keeps a source up to date.
func (d *Discovery) watch(s *source) {
	for pause := lookSoon; ; pause *= 2 {
		moved := d.nextMove()
		ctx, cancel := context.WithTimeout(d.ctx, lookupLasts)
		addrs, err := s.lookup(ctx)
		cancel()
		if err != nil && d.ctx.Err() == nil {
			d.warn.Write(zap.WarnLevel, "cannot look up peers; will keep trying", zap.Error(err))
		}

		d.mu.Lock()
		if s.err, s.asked = err, true; addrs != nil {
			s.addrs = addrs
		}
		d.poke()
		d.mu.Unlock()

		pause = min(pause, d.stretch(lookIdle))
		if d.alone() {
			pause = min(pause, s.alone)
		}
		select {
		case <-d.ctx.Done():
			return
		case <-moved: // So may the others have.
			pause = lookSoon
		case <-time.After(pause):
		}
	}
}

// seeds returns what all the sources stand for, sorted, without this node. The caller holds d.mu.
func (d *Discovery) seeds() []string {
	var seeds []string
	for _, s := range d.sources {
		for _, addr := range s.addrs {
			if text := addr.String(); text != d.run.self && len(seeds) < maxSeeds && !slices.Contains(seeds, text) {
				seeds = append(seeds, text)
			}
		}
	}
	slices.Sort(seeds)
	return seeds
}
