// Package discovery finds the other nodes: it resolves Join, and runs memberlist on the node's port. What it
// finds are only hints.
package discovery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/host"
	"github.com/peerlock/peerlock/internal/shell/quiet"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// Joins and lookups are repeated after lookSoon, then twice as long each time, up to a limit
	// that the node's pace stretches.
	lookSoon = 50 * time.Millisecond

	lookAlone = 250 * time.Millisecond // The limit for a node that knows no other,
	lookAgain = 2 * time.Second        // for joining an address that does not answer,
	lookSelf  = 10 * time.Minute       // for one that leads back to this node, as a load balancer's may not next time,
	lookIdle  = 5 * time.Second        // and for everything else.

	// closeWait bounds Close when Find or Roster ignores its context.
	closeWait = 2 * time.Second
)

// Config says where to look for other nodes, and whom to tell.
type Config struct {
	Gossip host.Gossip

	// Join holds addresses and DNS names. Port stands in where one has no port.
	Join []string
	Port uint16

	// Find, if set, returns more entries like those of Join. It is called often at first, then every
	// five seconds at the default pace, one call at a time. After an error its last answer still counts.
	// Its context has a host.Caller.
	Find func(context.Context) ([]string, error)

	// Roster and Listed serve ReadRoster.
	Roster func(context.Context) ([]string, error)
	Listed func(read uint64, l wire.Listing)

	// Hints is called with every change, from one goroutine, and never after Close has returned.
	// It may call Track and Explain. Until the first call, discovery is still Looking.
	Hints func(wire.Hints)

	Logger *zap.Logger // May be nil.
}

// A Discovery finds the other nodes by gossip. It is safe for concurrent use.
type Discovery struct {
	resolver
	cfg  Config
	log  *gossipLog
	warn *quiet.Log

	ctx      context.Context
	cancel   context.CancelFunc
	changed  chan struct{}
	reporter sync.WaitGroup
	workers  sync.WaitGroup
	closing  sync.Once
	closers  closers // What Find has asked for, through its caller.

	mu      sync.Mutex
	run     *gossipRun
	lost    string // Why the machine does not have the advertised address.
	moved   bool
	move    chan struct{} // Closed and replaced when the node has an address again, old or new.
	sources []*source
	local   []netip.Addr // The machine's addresses, as of the latest lookup.
	tracked []string
	alive   map[string]bool
	dead    map[string]time.Time
	joining map[string]bool

	stopRead context.CancelFunc // Ends the latest call of Roster,
	lastRead chan struct{}      // and this is closed when it has returned.
}

// Start begins to look for other nodes, and goes on until Close. It does not wait for the network.
func Start(cfg Config) (*Discovery, error) {
	d := &Discovery{
		cfg: cfg, log: &gossipLog{logger: cfg.Logger}, warn: quiet.New(cfg.Logger),
		changed: make(chan struct{}, 1), move: make(chan struct{}),
		alive: map[string]bool{}, dead: map[string]time.Time{}, joining: map[string]bool{},
	}
	if err := d.addSources(); err != nil {
		return nil, err
	}
	d.noteLocalAddrs()
	if err := d.startGossip(cfg.Gossip.Addr); err != nil {
		return nil, err
	}

	d.ctx, d.cancel = context.WithCancel(context.Background())
	for _, s := range d.sources {
		if s.lookup != nil {
			running := make(chan struct{})
			d.workers.Go(func() {
				close(running)
				d.watch(s)
			})
			<-running // So that Find may name a site ahead of the first handshake.
		}
	}
	d.poke()
	d.reporter.Go(d.report)
	d.reporter.Go(d.follow)
	return d, nil
}

// Track replaces the addresses that are joined, like the seeds, whenever gossip has lost them.
// Gossip alone never finds its way back after a long cut. Track does not block.
func (d *Discovery) Track(addrs []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tracked = slices.Clone(addrs)
	d.poke()
}

// Explain adds what discovery knows to a report: a lookup that fails, to the reason why the node
// cannot grant, and blocked UDP, to the Problem of a peer that is heard.
func (d *Discovery) Explain(r *wire.Report) {
	run := d.gossip()
	for i, p := range r.Peers {
		if p.Heard && p.Problem == "" && run.port.blocked(p.Addr) {
			r.Peers[i].Problem = fmt.Sprintf("answers by TCP but not by UDP; locks still work, "+
				"but for gossip open UDP between %s and %s", run.self, p.Addr)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.sources {
		if r.Why != "" && s.err != nil {
			r.Why += "; " + s.err.Error()
			return
		}
	}
}

// Close stops discovery. It waits for nothing but a call of Find.
// It says no goodbye: the Machine does that.
func (d *Discovery) Close() {
	d.closing.Do(func() {
		d.cancel()
		d.reporter.Wait()
		d.gossip().stop()

		done := make(chan struct{})
		go func() {
			d.workers.Wait()
			close(done)
		}()
		select {
		case <-done:
		case <-time.After(closeWait):
		}
		d.closers.close()
		d.log.mute()
		d.warn.Mute()
	})
}

func (d *Discovery) poke() {
	select {
	case d.changed <- struct{}{}:
	default:
	}
}

// report hands on each change.
func (d *Discovery) report() {
	last := wire.Hints{Looking: true}
	for {
		select {
		case <-d.ctx.Done():
			return
		case <-d.changed:
		}
		if h := d.review(); !reflect.DeepEqual(h, last) {
			last = h
			d.cfg.Hints(h)
		}
	}
}

// review returns what is known now, and starts to join whoever is missing.
func (d *Discovery) review() wire.Hints {
	d.mu.Lock()
	defer d.mu.Unlock()
	seeds := d.seeds()
	for _, addr := range slices.Concat(seeds, d.tracked) {
		if addr != d.run.self && !d.alive[addr] && !d.joining[addr] {
			d.joining[addr] = true
			d.workers.Go(func() { d.join(addr) })
		}
	}
	h := wire.Hints{
		Seeds: seeds, Alive: slices.Sorted(maps.Keys(d.alive)), Dead: slices.Sorted(maps.Keys(d.dead)),
		Looking: slices.ContainsFunc(d.sources, func(s *source) bool { return s.lookup != nil && !s.asked }),
		Lost:    d.lost,
		Entries: countHosts(d.allEntries(), ownAddrs{d.run.port.gossip.Addr, d.cfg.Gossip.Bound, d.local}),
	}
	if d.moved {
		h.Self = d.run.self
	}
	return h
}

// join swaps member lists with addr until gossip knows it, or it is no longer wanted. It swaps at
// least twice: nodes that join together do not see each other the first time, and UDP may be blocked.
func (d *Discovery) join(addr string) {
	swaps := 0
	for pause := lookSoon; ; pause *= 2 {
		switch err := d.gossip().swap(addr); {
		case err == nil:
			swaps++
			pause = min(pause, d.stretch(lookIdle))
			if swaps == 1 {
				pause = lookSoon
			}
		case errors.Is(err, host.ErrSelf):
			pause = min(pause, lookSelf)
		case d.alone():
			pause = min(pause, d.stretch(lookAlone))
		default:
			pause = min(pause, d.stretch(lookAgain))
		}
		if !d.sleep(pause) {
			return
		}
		if swaps == 1 {
			swaps++
		} else if d.joined(addr) {
			return
		}
	}
}

// joined reports whether there is no more need to join addr, and if so notes that nobody does.
func (d *Discovery) joined(addr string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if addr != d.run.self && !d.alive[addr] && (slices.Contains(d.tracked, addr) || slices.Contains(d.seeds(), addr)) {
		return false
	}
	delete(d.joining, addr)
	return true
}

func (d *Discovery) stretch(t time.Duration) time.Duration { return d.cfg.Gossip.Pace.Stretch(t) }

func (d *Discovery) alone() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.alive) == 0
}

// sleep reports false if discovery was closed meanwhile.
func (d *Discovery) sleep(pause time.Duration) bool {
	select {
	case <-d.ctx.Done():
	case <-time.After(pause):
	}
	return d.ctx.Err() == nil
}
