package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/host"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// discoverLookupLasts bounds one lookup of a name, or one call of Find.
	discoverLookupLasts = 10 * time.Second

	// discoverMaxSeeds leaves room among the peers for the nodes that the seeds lead to.
	discoverMaxSeeds = wire.MaxPeers / 2
)

// A discoverSource is one entry of Join, or Find.
type discoverSource struct {
	lookup func(context.Context) ([]netip.AddrPort, error) // Nil for an IP address.
	alone  time.Duration                                   // The longest pause while no other node is known.

	addrs []netip.AddrPort // The last answer. An outage of DNS takes no seed away.
	err   error
	asked bool // A lookup has ended, well or badly.
}

func (d *Discovery) addSources() error {
	for _, entry := range d.cfg.Join {
		e, err := d.parse(entry)
		if err != nil {
			return fmt.Errorf("the Join entry %w", err)
		}
		s := &discoverSource{alone: 2 * discoverAlone}
		if ip, err := netip.ParseAddr(e.Host); err == nil {
			s.addrs = []netip.AddrPort{netip.AddrPortFrom(ip, e.Port)}
		} else {
			s.lookup = func(ctx context.Context) ([]netip.AddrPort, error) { return d.resolve(ctx, e) }
		}
		d.sources = append(d.sources, s)
	}
	if d.cfg.Find != nil {
		d.sources = append(d.sources, &discoverSource{lookup: d.find, alone: discoverIdle})
	}
	return nil
}

func (d *Discovery) parse(entry string) (host.Endpoint, error) {
	e, err := host.ParseEndpoint(entry, d.cfg.Port)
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

func (d *Discovery) resolve(ctx context.Context, e host.Endpoint) ([]netip.AddrPort, error) {
	addrs, err := e.Resolve(ctx, d.cfg.Gossip.Network)
	if err != nil {
		return nil, fmt.Errorf("the name %q does not resolve (%w); check Join and DNS", e.Host, err)
	}
	return addrs, nil
}

// find asks the user's function. One bad entry does not spoil the rest.
func (d *Discovery) find(ctx context.Context) ([]netip.AddrPort, error) {
	entries, err := d.cfg.Find(host.WithCaller(ctx, caller{d}))
	if err != nil {
		return nil, fmt.Errorf("the discovery function failed: %w", err)
	}
	addrs := []netip.AddrPort{}
	var first error
	for _, entry := range entries[:min(len(entries), discoverMaxSeeds)] {
		e, err := d.parse(entry)
		if err == nil {
			var more []netip.AddrPort
			more, err = d.resolve(ctx, e)
			addrs = append(addrs, more...)
		}
		first = cmp.Or(first, err)
	}
	if first != nil {
		return addrs, fmt.Errorf("from the discovery function, %w", first)
	}
	return addrs, nil
}

// watch keeps a source up to date.
func (d *Discovery) watch(s *discoverSource) {
	for pause := discoverSoon; ; pause *= 2 {
		moved := d.nextMove()
		ctx, cancel := context.WithTimeout(d.ctx, discoverLookupLasts)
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

		pause = min(pause, d.stretch(discoverIdle))
		if d.alone() {
			pause = min(pause, s.alone)
		}
		select {
		case <-d.ctx.Done():
			return
		case <-moved: // So may the others have.
			pause = discoverSoon
		case <-time.After(pause):
		}
	}
}

// seeds returns what all the sources stand for, sorted, without this node. The caller holds d.mu.
func (d *Discovery) seeds() []string {
	var seeds []string
	for _, s := range d.sources {
		for _, addr := range s.addrs {
			if text := addr.String(); text != d.run.self && len(seeds) < discoverMaxSeeds && !slices.Contains(seeds, text) {
				seeds = append(seeds, text)
			}
		}
	}
	slices.Sort(seeds)
	return seeds
}
