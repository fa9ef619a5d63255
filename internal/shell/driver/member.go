package driver

import (
	"context"
	"errors"
	"math/rand/v2"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/core/node"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/shell/discovery"
	"github.com/peerlock/peerlock/internal/shell/tracer"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/membership"
	"github.com/peerlock/peerlock/transport"
)

// A Member is a Node that is in the cluster's views. Core has its two machines. The embedded Node drives the lock
// machine, and viewLoop drives the membership machine.
type Member struct {
	*Node
	Core *node.Node

	viewLoop   viewLoop
	guestPings *background.Serial
	transport  *transport.Transport
	discovery  *discovery.Discovery
	disk       *disk          // disk is nil without a DataDir.
	tracer     *tracer.Tracer // tracer is nil without a Trace.
}

// StartMember starts a member. Register adds the services that it offers to clients.
func StartMember(cfg Config, register func(*Member, grpc.ServiceRegistrar)) (*Node, error) {
	m := &Member{Node: newNode(&cfg), guestPings: background.NewSerial(maxWaitingPings)}
	var saved *wire.State
	var err error
	if m.disk, saved, err = openDisk(&cfg); err != nil {
		return nil, err
	}
	if m.transport, err = transport.Listen(cfg.Transport); err != nil {
		return nil, errors.Join(err, m.disk.close())
	}
	if cfg.Name == "" {
		cfg.Name = discovery.DefaultName(m.transport.Gossip(), cfg.Join, m.joinPort(&cfg), cfg.Expect)
	}
	m.setName(cfg.Name, cfg.Logger)
	m.Core = node.New(m.coreConfig(&cfg), saved, m.Now())
	m.viewLoop = viewLoop{steps: background.NewSerial(maxViewInputs), reportMu: make(chan struct{}, 1)}
	m.viewLoop.clock.init(memberTimers, cfg.Lease, m.Now, m.transport.Poll, m.onViewAlarm)
	m.viewLoop.steps.Wait(func() {
		m.run(m, m.Core.Locks, cfg.Lease)
		err = m.serve(&cfg, register)
	})
	if err != nil {
		close(m.closing)
		defer m.spool.Close()
		return nil, errors.Join(err, m.stop())
	}
	m.wakeViews()
	return m.Node, nil
}

func (m *Member) coreConfig(cfg *Config) node.Config {
	core := node.Config{
		Views: membership.Config{
			Name: m.Name, Addr: m.Addr(), Expect: cfg.Expect, Algorithm: cfg.Algorithm,
			Lease: cfg.Lease, RecoverAfter: cfg.RecoverAfter, Roster: cfg.Roster != nil, Disk: m.disk != nil,
			Rand: newRand(), Wall: cfg.Machine.Wall,
		},
		Locks:       locks.Config{Textbook: cfg.Textbook, OnEvict: m.logEviction},
		AllowGuests: cfg.AllowGuests,
	}
	if cfg.Trace != nil {
		m.tracer = tracer.Start(cfg.Trace, m.Name, m.Noise)
		core.Locks.Trace = m.tracer.Record
	}
	return core
}

func newRand() *rand.Rand { return rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())) }

// serve starts discovery, the transport and the disk. It runs in place of a step of the membership machine, so that
// the machine takes no step until all have started.
func (m *Member) serve(cfg *Config, register func(*Member, grpc.ServiceRegistrar)) (err error) {
	m.Core.Views.Discover(m.Now(), wire.Hints{Looking: true}) // The node must not found a cluster before discovery's first hints.
	m.discovery, err = discovery.Start(discovery.Config{
		Gossip: m.transport.Gossip(), Join: cfg.Join, Port: m.joinPort(cfg), Find: cfg.Discover, Logger: m.Log,
		Roster: cfg.Roster,
		Listed: func(read uint64, l wire.Listing) {
			m.stepViews(func(v *membership.Machine, now wire.Time) { v.Listed(now, read, l) })
		},
		Hints: func(h wire.Hints) { m.stepViews(func(v *membership.Machine, now wire.Time) { v.Discover(now, h) }) },
	})
	if err != nil {
		m.viewLoop.stopped = true
		return err
	}
	m.transport.Serve(transport.Handlers{
		Control: m.onControl,
		Fault: func(addr string, f wire.Fault) {
			m.stepViews(func(v *membership.Machine, now wire.Time) { v.Fail(now, addr, f) })
		},
		Met: func(addr string) {
			m.stepViews(func(v *membership.Machine, now wire.Time) { v.Meet(now, addr) })
		},
		Batch:         m.onBatch,
		Pull:          m.pull,
		GuestDatagram: m.onGuestPing,
		Register:      func(server grpc.ServiceRegistrar) { register(m, server) },
	})
	if m.disk != nil {
		m.disk.start(m.stepViews)
	}
	return nil
}

// joinPort returns the port for entries of Join that have none: this node's own, unless that was picked at random.
func (m *Member) joinPort(cfg *Config) uint16 {
	if bind, err := system.ParseEndpoint(cfg.Transport.Bind, transport.DefaultPort); err == nil && bind.Port == 0 {
		return transport.DefaultPort
	}
	return m.transport.Gossip().Addr.Port()
}

// Addr returns the IP address and port that peers dial.
func (m *Member) Addr() string { return m.transport.Addr() }

// Standing returns the latest view and lease.
func (m *Member) Standing() *wire.Standing { return m.Core.Standing() }

// Guests returns how many guests lock through the member.
func (m *Member) Guests() int { return m.Core.Guests.Guests() }

func (*Member) denied() bool { return false }

// Dial connects to another member as a client.
func (m *Member) Dial(ctx context.Context, addr string) (*grpc.ClientConn, error) {
	return m.transport.Dial(ctx, addr)
}

// Go runs f on a goroutine. Close waits for f after it has closed every client's connection.
func (m *Member) Go(f func()) { m.running.Go(f) }

func (m *Member) begin(now wire.Time) { m.Core.Begin(now) }

func (m *Member) exit() {
	out, changed := m.Core.End()
	if changed {
		defer m.wakeViews()
	}
	if out.Due|out.Redial == 0 && out.Problem == nil {
		m.finish(out.Deadline)
		return
	}
	todo := *out
	m.finish(todo.Deadline)
	for i := range todo.Redial.All() {
		m.transport.RedialBatches(todo.View.Members[i].Addr)
	}
	for i := range todo.Due.All() {
		m.transport.Wake(todo.View.Members[i].Addr)
	}
	if todo.Problem != nil {
		m.Noise.Write(zap.WarnLevel, "a member sent a lock message that makes no sense", zap.Error(todo.Problem))
	}
}

func (m *Member) onBatch(b wire.Batch) {
	m.Enter()
	m.Core.Locks.Receive(b)
	m.Exit()
}

func (m *Member) pull(addr string, fresh bool) (wire.Batch, bool) {
	m.Enter()
	defer m.Exit()
	return m.Core.Pull(addr, fresh)
}

func (m *Member) leave() { m.Core.Close() }

// stop ends every goroutine and frees the port and the directory.
func (m *Member) stop() error {
	m.stopViews()
	if m.discovery != nil {
		m.discovery.Close()
	}
	m.transport.Close()
	m.endGoroutines()
	if m.tracer != nil {
		m.tracer.Close()
	}
	return m.disk.close()
}
