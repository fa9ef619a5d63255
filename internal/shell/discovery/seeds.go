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
	lookup func(context.Context) ([]entry, error) // Nil for an IP address.
	alone  time.Duration                          // The longest pause while no other node is known.

	entries []entry // The last answer. An outage of DNS takes no seed away.
	err     error
	asked   bool // A lookup has ended, well or badly.
}

func (d *Discovery) addSources() error {
	d.resolver = resolver{d.cfg.Gossip.Network, d.cfg.Port}
	for _, text := range d.cfg.Join {
		e, err := d.parse(text)
		if err != nil {
			return fmt.Errorf("the Join entry %w", err)
		}
		s := &source{alone: 2 * lookAlone, entries: []entry{{text: text, endpoint: e}}}
		if ip, err := netip.ParseAddr(e.Host); err == nil {
			s.entries[0].addrs = []netip.AddrPort{netip.AddrPortFrom(ip, e.Port)}
		} else {
			s.lookup = func(ctx context.Context) ([]entry, error) {
				addrs, err := d.resolve(ctx, e)
				if err != nil {
					return nil, err
				}
				return []entry{{text, e, addrs}}, nil
			}
		}
		d.sources = append(d.sources, s)
	}
	if d.cfg.Find != nil {
		d.sources = append(d.sources, &source{lookup: func(ctx context.Context) ([]entry, error) {
			return d.entries(host.WithCaller(ctx, caller{d}), d.cfg.Find)
		}, alone: lookIdle})
	}
	return nil
}

// watch keeps a source up to date.
func (d *Discovery) watch(s *source) {
	for pause := lookSoon; ; pause *= 2 {
		moved := d.nextMove()
		ctx, cancel := context.WithTimeout(d.ctx, lookupLasts)
		entries, err := s.lookup(ctx)
		cancel()
		d.noteLocalAddrs()
		if err != nil && d.ctx.Err() == nil {
			d.warn.Write(zap.WarnLevel, "cannot look up peers; will keep trying", zap.Error(err))
		}

		d.mu.Lock()
		if s.err, s.asked = err, true; entries != nil {
			s.entries = entries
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

// noteLocalAddrs reads the machine's addresses. If it cannot, the last ones stand.
func (d *Discovery) noteLocalAddrs() {
	if ips, err := d.network.Addrs(); err == nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.local = ips
	}
}

// allEntries returns the entries of all the sources. The caller holds d.mu.
func (d *Discovery) allEntries() (all []entry) {
	for _, s := range d.sources {
		all = append(all, s.entries...)
	}
	return all
}

// seeds returns what all the sources stand for, sorted, without this node. The caller holds d.mu.
func (d *Discovery) seeds() []string {
	var seeds []string
	for _, e := range d.allEntries() {
		for _, addr := range e.addrs {
			if text := addr.String(); text != d.run.self && len(seeds) < maxSeeds && !slices.Contains(seeds, text) {
				seeds = append(seeds, text)
			}
		}
	}
	slices.Sort(seeds)
	return seeds
}
