package discovery

import (
	"fmt"
	"log"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/host"
)

const (
	// uncounted is what memberlist adds to a packet beyond its own limit: a checksum and a length.
	uncounted = 5 + 2

	// lookForMoves is how often the machine's addresses are looked at.
	lookForMoves = time.Second
)

// A gossipRun is memberlist under one address, which it cannot change.
type gossipRun struct {
	self string
	port *gossipPort
	list *memberlist.Memberlist
	once sync.Once
}

// startGossip begins a run that knows nobody.
func (d *Discovery) startGossip(addr netip.AddrPort) error {
	g := d.cfg.Gossip
	g.Addr = addr
	run := &gossipRun{self: addr.String(), port: newGossipPort(g)}
	events := gossipEvents{d, run}

	// A node gossips under its address, so a name can neither clash nor move.
	c := memberlist.DefaultLANConfig()
	c.Name, c.Transport, c.Ping = run.self, run.port, run.port
	c.Events, c.Alive = events, events
	c.Logger = log.New(d.log, "", 0)
	c.TCPTimeout, c.PushPullInterval = d.stretch(lookAgain), d.stretch(c.PushPullInterval)
	c.EnableCompression = false
	c.UDPBufferSize = host.MaxPacket - uncounted
	// Heartbeats already judge every link, so probes stay plain: one at a time, of a fixed length.
	c.ProbeInterval, c.ProbeTimeout = d.stretch(probeLasts), d.stretch(probeTimeout)
	c.IndirectChecks, c.AwarenessMaxMultiplier = 0, 1
	var err error
	if run.list, err = memberlist.Create(c); err != nil {
		_ = run.port.Shutdown()
		return fmt.Errorf("start gossip: %w", err)
	}

	d.mu.Lock()
	d.moved, d.run = d.run != nil, run
	clear(d.alive)
	clear(d.dead)
	d.mu.Unlock()
	run.port.open() // Only now, so that no news is taken for that of an earlier run.
	return nil
}

func (d *Discovery) gossip() *gossipRun {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.run
}

// swap exchanges member lists with addr.
func (r *gossipRun) swap(addr string) error {
	_, err := r.list.Join([]string{addr})
	if r.port.ledBack(addr) { // memberlist keeps only the text of an error.
		return host.ErrSelf
	}
	return err
}

// stop may be called twice.
func (r *gossipRun) stop() {
	r.once.Do(func() {
		r.port.endProbes()
		_ = r.list.Shutdown() // It has no error to return.
	})
}

// follow moves gossip to each new address of the node, and notes when the machine has lost the address.
func (d *Discovery) follow() {
	for d.sleep(lookForMoves) {
		before := d.cfg.Gossip.Candidates()
		addr, err := d.cfg.Gossip.Relocate()
		newCandidate := slices.ContainsFunc(d.cfg.Gossip.Candidates(), func(ip netip.Addr) bool {
			return ip != addr.Addr() && !slices.Contains(before, ip)
		})
		old := d.gossip()
		if addr.String() != old.self {
			d.warn.Write(zap.WarnLevel, "this machine has a new address", zap.String("old", old.self), zap.Stringer("new", addr))
			old.stop()
			err = d.startGossip(addr)
		}
		d.mu.Lock()
		if regained := err == nil && (d.run != old || d.lost != ""); regained || newCandidate {
			close(d.move)
			d.move = make(chan struct{})
		}
		if d.lost = ""; err != nil {
			d.lost = err.Error()
		}
		d.mu.Unlock()
		d.poke()
	}
}

func (d *Discovery) nextMove() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.move
}
