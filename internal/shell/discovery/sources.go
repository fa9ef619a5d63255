package discovery

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// lookupTimeout bounds one DNS lookup, or one call of Find or Roster.
	lookupTimeout = 10 * time.Second

	// maxJoinAddrs limits the addresses from Join and Find. It leaves capacity for the nodes that gossip finds through
	// them.
	maxJoinAddrs = wire.MaxPeers / 2
)

// A source is one entry of Join, or the function Config.Find.
type source struct {
	// lookup returns the source's current entries. It is nil for an IP address.
	lookup func(context.Context) ([]entry, error)
	// maxPauseAlone is the longest pause between lookups while no other node is known.
	maxPauseAlone time.Duration

	// entries is the latest successful answer, so an outage of DNS removes no address.
	entries []entry
	// err is the error of the latest lookup.
	err error
	// tried is true once a lookup has ended, with or without an error.
	tried bool
}

func (d *Discovery) addSources() error {
	d.resolver = resolver{d.cfg.Gossip.Network, d.cfg.Port}
	for _, text := range d.cfg.Join {
		e, err := d.parse(text)
		if err != nil {
			return fmt.Errorf("the Join entry %w", err)
		}
		s := &source{maxPauseAlone: 2 * maxPauseAlone, entries: []entry{{text: text, endpoint: e}}}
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
			return d.entries(system.WithCaller(ctx, memberCaller{d}), d.cfg.Find)
		}, maxPauseAlone: maxPause})
	}
	return nil
}

// watch repeats a source's lookup until Close.
func (d *Discovery) watch(s *source) {
	for pause := firstPause; ; pause *= 2 {
		moved := d.nextAddrChange()
		ctx, cancel := context.WithTimeout(d.ctx, lookupTimeout)
		entries, err := s.lookup(ctx)
		cancel()
		d.updateLocalAddrs()
		if err != nil && d.ctx.Err() == nil {
			d.warn.Write(zap.WarnLevel, "cannot look up peers; will keep trying", zap.Error(err))
		}

		d.mu.Lock()
		if s.err, s.tried = err, true; entries != nil {
			s.entries = entries
		}
		d.changed.Notify()
		d.mu.Unlock()

		pause = min(pause, d.stretch(maxPause))
		if d.alone() {
			pause = min(pause, s.maxPauseAlone)
		}
		select {
		case <-d.ctx.Done():
			return
		case <-moved: // The other nodes may have new addresses too.
			pause = firstPause
		case <-time.After(pause):
		}
	}
}

// updateLocalAddrs reads the machine's addresses. If that fails, it keeps the previous ones.
func (d *Discovery) updateLocalAddrs() {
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

// joinAddrs returns the sorted addresses of all the sources, without this node's. The caller holds d.mu.
func (d *Discovery) joinAddrs() []string {
	var addrs []string
	for _, e := range d.allEntries() {
		for _, addr := range e.addrs {
			if text := addr.String(); text != d.run.self && len(addrs) < maxJoinAddrs && !slices.Contains(addrs, text) {
				addrs = append(addrs, text)
			}
		}
	}
	slices.Sort(addrs)
	return addrs
}
