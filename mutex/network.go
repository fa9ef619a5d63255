package mutex

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/host"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/membership"
	"github.com/peerlock/peerlock/transport"
)

// network connects the two machines to their peers.
type network struct {
	transport *transport.Transport
	discovery *membership.Discovery
}

// Addr returns the IP address and port that peers dial. Unless Bind or Advertise names the address, it
// changes when the machine gets another.
func (n *Node) Addr() string { return n.transport.Addr() }

func (n *Node) listen(cfg *Config, network host.Network) (err error) {
	n.transport, err = transport.Listen(transport.Config{
		Cluster: cfg.Cluster, Bind: cfg.Bind, Advertise: cfg.Advertise,
		Secret: cfg.Secret, AcceptSecrets: cfg.AcceptSecrets, TLS: cfg.TLS, Insecure: cfg.Insecure,
		Pace: host.Pace(cfg.Lease), Network: network, Logger: cfg.Logger,
	})
	return err
}

// serve starts the traffic. It keeps the membership machine from stepping until all is in place.
func (n *Node) serve(cfg *Config) (err error) {
	n.views.turn <- struct{}{}
	defer func() { <-n.views.turn }()

	n.views.machine.Discover(n.now(), wire.Hints{Looking: true}) // However late discovery's first word comes.
	n.discovery, err = membership.Discover(membership.DiscoveryConfig{
		Gossip: n.transport.Gossip(), Join: cfg.Join, Port: n.joinPort(cfg), Find: cfg.Discover, Logger: n.log,
		Roster: cfg.Roster,
		Listed: func(read uint64, addrs []string, err error) {
			n.stepViews(func(m *membership.Machine, now wire.Time) { m.Listed(now, read, addrs, err) })
		},
		Hints: func(h wire.Hints) {
			n.stepViews(func(m *membership.Machine, now wire.Time) { m.Discover(now, h) })
		},
	})
	if err != nil {
		return err
	}
	n.transport.Serve(transport.Handlers{
		Control: func(c wire.Control) {
			n.stepViews(func(m *membership.Machine, now wire.Time) { m.Receive(now, c) })
		},
		Fault: func(addr string, f wire.Fault) {
			n.stepViews(func(m *membership.Machine, now wire.Time) { m.Fail(now, addr, f) })
		},
		Met: func(addr string, v wire.Version) {
			n.stepViews(func(m *membership.Machine, now wire.Time) { m.Meet(now, addr, v) })
		},
		Batch:    n.receive,
		Pull:     n.pull,
		Register: n.registerAdmin,
	})
	n.running.Go(n.keepViewTime)
	n.running.Go(func() { n.explainWaits(2 * cfg.Lease) })
	return nil
}

// joinPort returns the port for entries of Join that have none: this node's own, unless that was picked at random.
func (n *Node) joinPort(cfg *Config) uint16 {
	if bind, err := host.ParseEndpoint(cfg.Bind, transport.DefaultPort); err == nil && bind.Port == 0 {
		return transport.DefaultPort
	}
	return n.transport.Gossip().Addr.Port()
}

// transmit does the part of a step of the membership machine that concerns the network. It never blocks.
func (n *Node) transmit(step *wire.Step) {
	if step.Peers != nil {
		n.transport.Keep(step.Peers)
		n.discovery.Track(step.Peers)
	}
	if step.Read != 0 {
		n.discovery.ReadRoster(step.Read)
	}
	for _, addr := range step.Redial {
		n.transport.Redial(addr)
	}
	for _, out := range step.Send {
		n.transport.Send(out.To, out.Control)
	}
}

// dispatch does the same for the lock machine.
func (n *Node) dispatch(view *wire.View, due, redial algo.Set) {
	for i := range redial.All() {
		n.transport.RedialBatches(view.Members[i].Addr)
	}
	for i := range due.All() {
		n.transport.Wake(view.Members[i].Addr)
	}
}

func (n *Node) receive(b wire.Batch) {
	n.enter()
	n.courtesy.receiving = true
	n.locks.Receive(b)
	n.endCourtesy()
	n.exit()
}

func (n *Node) pull(addr string, fresh bool) (wire.Batch, bool) {
	n.enter()
	defer n.exit()
	view := n.locks.View()
	if view == nil {
		return wire.Batch{}, false
	}
	member := slices.IndexFunc(view.Members, func(m wire.Member) bool { return m.Addr == addr })
	if fresh {
		n.locks.Reconnected(member)
	}
	return n.locks.Pull(member)
}

func (n *Node) disconnect() {
	if n.discovery != nil {
		n.discovery.Close()
	}
	n.transport.Close()
}
