// Package discovery finds the addresses of other nodes. For a member it resolves Join, calls the program's discovery
// function, runs memberlist's gossip on the node's port, and reads the roster on request. For a guest it only looks
// addresses up.
//
// Apart from the roster, its results are only hints. Membership is decided by agreement on views, never by gossip.
package discovery

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/shell/ratelog"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
)

// Joins and lookups are repeated with exponential backoff. The first pause is firstPause, and the other constants limit
// the pause in different situations. A member's system.Pace stretches most of the limits.
const (
	firstPause = 50 * time.Millisecond

	// maxPauseAlone applies to a node that knows no other node.
	maxPauseAlone = 250 * time.Millisecond
	// maxPauseUnreachable applies to joining an address that does not answer.
	maxPauseUnreachable = 2 * time.Second
	// maxPauseSelf applies to joining an address that led back to this node. Such an address is retried because
	// it may belong to a load balancer, which can choose another node next time.
	maxPauseSelf = 10 * time.Minute
	// maxPause applies in all other cases.
	maxPause = 5 * time.Second
)

// closeTimeout bounds Close when Find or Roster ignores its context.
const closeTimeout = 2 * time.Second

// Config says where to look for other nodes, and where to report them.
type Config struct {
	Gossip system.Gossip

	// Join holds addresses and DNS names. Port is the port of an entry that has none.
	Join []string
	Port uint16

	// Find, if set, returns more entries like those of Join. It is called often at first, and then every five seconds
	// at the default pace. Calls never overlap. After an error, its last answer stays in use. Its context carries a
	// system.Caller.
	Find func(context.Context) ([]string, error)

	// Roster lists the platform's instances. ReadRoster calls it, and passes the result to Listed.
	Roster func(context.Context) ([]string, error)
	Listed func(read uint64, l wire.Listing)

	// Hints is called on every change, from one goroutine, and never after Close has returned. It may call Track and
	// Explain. Before the first call, the caller should assume that Hints.Looking is true.
	Hints func(wire.Hints)

	Logger *zap.Logger // Logger may be nil.
}

// A Discovery finds the other nodes by gossip. It is safe for concurrent use.
type Discovery struct {
	resolver
	cfg    Config
	log    *gossipLog
	warn   *ratelog.Log
	roster rosterReader

	ctx     context.Context
	cancel  context.CancelFunc
	changed background.Signal // changed wakes reportChanges.
	loops   sync.WaitGroup    // loops counts reportChanges and watchOwnAddr.
	workers sync.WaitGroup    // workers counts joins, lookups and reads of the roster.
	closing sync.Once
	closers closers

	mu  sync.Mutex
	run *gossipRun
	// addrProblem says why peers cannot reach the advertised address. It is empty if they can.
	addrProblem string
	// moved is true if the advertised address has changed since Start.
	moved bool
	// addrChanged is closed and replaced when the node gains or regains a usable address.
	addrChanged chan struct{}
	sources     []*source
	// local holds the machine's addresses, as of the latest lookup.
	local []netip.Addr
	// tracked is the latest argument of Track.
	tracked []string
	// alive holds the addresses of the other nodes that gossip considers alive.
	alive map[string]bool
	// dead holds the addresses that gossip has recently declared dead, and when it did.
	dead map[string]time.Time
	// joining holds the addresses for which a join goroutine is running.
	joining map[string]bool
}

// Start begins to look for other nodes, and goes on until Close. It does not wait for the network.
func Start(cfg Config) (*Discovery, error) {
	d := &Discovery{
		cfg: cfg, log: &gossipLog{logger: cfg.Logger}, warn: ratelog.New(cfg.Logger),
		changed: background.NewSignal(), addrChanged: make(chan struct{}),
		alive: map[string]bool{}, dead: map[string]time.Time{}, joining: map[string]bool{},
	}
	if err := d.addSources(); err != nil {
		return nil, err
	}
	d.updateLocalAddrs()
	if err := d.startGossip(cfg.Gossip.Addr); err != nil {
		return nil, err
	}

	d.ctx, d.cancel = context.WithCancel(context.Background())
	d.roster = rosterReader{resolver: d.resolver, list: cfg.Roster, report: cfg.Listed, ctx: d.ctx, workers: &d.workers}
	for _, s := range d.sources {
		if s.lookup != nil {
			running := make(chan struct{})
			d.workers.Go(func() {
				close(running)
				d.watch(s)
			})
			<-running // Give Find a chance to set the site before the first handshake.
		}
	}
	d.changed.Notify()
	d.loops.Go(d.reportChanges)
	d.loops.Go(d.watchOwnAddr)
	return d, nil
}

// Track sets the addresses that are joined again whenever gossip loses them, as the addresses from Join are. Gossip
// alone never recovers from a long partition. Track does not block.
func (d *Discovery) Track(addrs []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tracked = slices.Clone(addrs)
	d.changed.Notify()
}

// ReadRoster calls Config.Roster in the background, and passes the result to Config.Listed with the same number.
// It cancels the previous read. It does not block.
func (d *Discovery) ReadRoster(number uint64) { d.roster.read(number) }

// Explain adds what discovery knows to a report. It appends a failing lookup to the reason why the node cannot grant.
// It also sets the Problem of each peer that answers by TCP but not by UDP.
func (d *Discovery) Explain(r *wire.Report) {
	run := d.gossip()
	for i, p := range r.Peers {
		if p.Heard && p.Problem == "" && run.port.udpBlocked(p.Addr) {
			r.Peers[i].Problem = fmt.Sprintf("answers by TCP but not by UDP; locks still work, "+
				"but for gossip, and to keep holds in a busy program, open UDP between %s and %s", run.self, p.Addr)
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

// Close stops discovery. It waits only for a running call of Find or Roster, and for closeTimeout at most. It does not
// tell other nodes that this one is leaving, because the membership protocol does that.
func (d *Discovery) Close() {
	d.closing.Do(func() {
		d.roster.stop()
		d.cancel()
		d.loops.Wait()
		d.gossip().stop()
		background.Await(background.Go(d.workers.Wait), closeTimeout)
		d.closers.close()
		d.log.close()
		d.warn.Close()
	})
}

// reportChanges calls Config.Hints whenever the hints change, until Close.
func (d *Discovery) reportChanges() {
	last := wire.Hints{Looking: true}
	for {
		select {
		case <-d.ctx.Done():
			return
		case <-d.changed:
		}
		if h := d.refresh(); !reflect.DeepEqual(h, last) {
			last = h
			d.cfg.Hints(h)
		}
	}
}

// refresh starts a join of each wanted address that gossip lacks, and returns the current hints.
func (d *Discovery) refresh() wire.Hints {
	d.mu.Lock()
	defer d.mu.Unlock()
	addrs := d.joinAddrs()
	for _, addr := range slices.Concat(addrs, d.tracked) {
		if d.missingFromGossip(addr) && !d.joining[addr] {
			d.joining[addr] = true
			d.workers.Go(func() { d.join(addr) })
		}
	}
	h := wire.Hints{
		JoinAddrs: addrs, Alive: slices.Sorted(maps.Keys(d.alive)), Dead: slices.Sorted(maps.Keys(d.dead)),
		Looking: slices.ContainsFunc(d.sources, func(s *source) bool { return s.lookup != nil && !s.tried }),
		Lost:    d.addrProblem,
		Entries: countMachines(d.allEntries(), ownAddrs{d.run.port.gossip.Addr, d.cfg.Gossip.Bound, d.local}),
	}
	if d.moved {
		h.Self = d.run.self
	}
	return h
}

func (d *Discovery) stretch(t time.Duration) time.Duration { return d.cfg.Gossip.Pace.Stretch(t) }

func (d *Discovery) alone() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.alive) == 0
}

// sleep waits for pause. It reports false if discovery was closed in the meantime.
func (d *Discovery) sleep(pause time.Duration) bool {
	select {
	case <-d.ctx.Done():
	case <-time.After(pause):
	}
	return d.ctx.Err() == nil
}
