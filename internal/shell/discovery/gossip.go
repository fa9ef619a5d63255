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

	"github.com/peerlock/peerlock/internal/system"
)

const (
	// packetOverhead is what memberlist adds to a packet beyond its own limit: a checksum and a length.
	packetOverhead = 5 + 2

	// addrCheckInterval is how often the machine's addresses are read.
	addrCheckInterval = time.Second
)

// A gossipRun is one instance of memberlist. An instance cannot change its address, so each new address gets a new run.
type gossipRun struct {
	self string
	port *gossipPort
	list *memberlist.Memberlist
	once sync.Once
}

// startGossip starts a run at addr, with an empty member list.
func (d *Discovery) startGossip(addr netip.AddrPort) error {
	g := d.cfg.Gossip
	g.Addr = addr
	run := &gossipRun{self: addr.String(), port: newGossipPort(g)}
	events := gossipEvents{d, run}

	// A node's gossip name is its address. So two nodes cannot claim one name, and a name never changes its address.
	c := memberlist.DefaultLANConfig()
	c.Name, c.Transport, c.Ping = run.self, run.port, run.port
	c.Events, c.Alive = events, events
	c.Logger = log.New(d.log, "", 0)
	c.TCPTimeout, c.PushPullInterval = d.stretch(maxPauseUnreachable), d.stretch(c.PushPullInterval)
	c.EnableCompression = false
	c.UDPBufferSize = system.MaxPacket - packetOverhead
	// Heartbeats already monitor every link, so probes are kept simple: no indirect probes, and a fixed timeout.
	c.ProbeInterval, c.ProbeTimeout = d.stretch(probeInterval), d.stretch(probeTimeout)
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
	run.port.open() // Traffic starts only after d.run is set, or its events would be ignored as another run's.
	return nil
}

func (d *Discovery) gossip() *gossipRun {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.run
}

// pushPull exchanges member lists with the node at addr.
func (r *gossipRun) pushPull(addr string) error {
	_, err := r.list.Join([]string{addr})
	if r.port.takeDialedSelf(addr) { // memberlist keeps only the text of a dial's error.
		return system.ErrSelf
	}
	return err
}

// stop shuts memberlist down. It may be called more than once.
func (r *gossipRun) stop() {
	r.once.Do(func() {
		r.port.endProbes()
		_ = r.list.Shutdown() // It has no error to return.
	})
}

// watchOwnAddr restarts gossip whenever the node's address changes, and records when the machine loses that address. It
// runs until Close.
func (d *Discovery) watchOwnAddr() {
	for d.sleep(addrCheckInterval) {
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
		if regained := err == nil && (d.run != old || d.addrProblem != ""); regained || newCandidate {
			close(d.addrChanged)
			d.addrChanged = make(chan struct{})
		}
		if d.addrProblem = ""; err != nil {
			d.addrProblem = err.Error()
		}
		d.mu.Unlock()
		d.changed.Notify()
	}
}

// nextAddrChange returns a channel that is closed when the node next gains or regains a usable address.
func (d *Discovery) nextAddrChange() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.addrChanged
}
