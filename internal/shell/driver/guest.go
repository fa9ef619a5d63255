package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/core/guests/guest"
	"github.com/peerlock/peerlock/internal/shell/discovery"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/transport"
)

// A guestRole is the Role of a node that locks through a member.
type guestRole struct {
	*Node
	machine  *guest.Machine
	standing atomic.Pointer[wire.Standing] // standing is the machine's, for readers that take no lock.
	routes   guestRoutes
	clock    heartbeatClock // clock takes the place of the Node's timer, which a busy program would starve.

	admin        adminConns
	lastOverview atomic.Pointer[string] // lastOverview has the address of the member that gave the latest overview, or is nil.

	ctx    context.Context // ctx ends when the node stops. Its connections and look-ups end with it.
	cancel context.CancelFunc
}

// StartGuest starts a guest.
func StartGuest(cfg Config) (*Node, error) {
	g := &guestRole{Node: newNode(&cfg)}
	cfg.Transport.Site = new(atomic.Uint64)
	dial, err := transport.Dialer(cfg.Transport)
	if err != nil {
		return nil, err
	}
	lookup, err := discovery.NewGuestLookup(cfg.Machine.Network, transport.DefaultPort, cfg.Join, cfg.Discover, cfg.Roster)
	if err != nil {
		return nil, err
	}
	g.setName(cmp.Or(cfg.Name, ProcessName(os.Getpid())), cfg.Logger)
	g.ctx, g.cancel = context.WithCancel(context.Background())

	g.admin = adminConns{dial: dial, byAddr: map[string]*adminConn{}}
	network := &guestNetwork{ctx: g.ctx, node: g.Node, dial: dial, routes: &g.routes, streams: map[*guest.Conn]guestStream{}}
	setup := guest.Config{Name: g.Name, Lease: cfg.Lease, Command: cfg.Machine.Command, Network: network, Rand: newRand()}
	if setup.Command {
		setup.First = cfg.Join[0]
	}
	g.machine = guest.New(setup)
	network.machine, g.routes.node, g.routes.machine = g.machine, g.Node, g.machine
	g.clock.init(guestTimers, cfg.Lease, g.Now, g.routes.poll, g.onAlarm)
	g.standing.Store(g.machine.Standing())
	g.run(g, g.machine, cfg.Lease)
	if setup.Command { // The command dials each address as it was typed, since a certificate may hold that name.
		g.discovered(cfg.Join, nil)
	} else {
		g.running.Go(func() { lookup.Run(g.ctx, cfg.Transport.Site, g.lacksHost, g.discovered) })
	}
	if started := cfg.Machine.GuestStarted; started != nil {
		started(g.Report)
	}
	return g.Node, nil
}

// ProcessName names a process by this machine and its id.
func ProcessName(pid int) string {
	machine, _ := os.Hostname()
	return fmt.Sprintf("%.100s/%d", machine, pid)
}

func (g *guestRole) lacksHost() bool { return g.Now() >= g.Standing().Notice }

func (g *guestRole) discovered(addrs []string, err error) {
	problem := ""
	if err != nil {
		problem = err.Error()
		g.Noise.Write(zap.WarnLevel, "cannot look up members; will keep trying", zap.Error(err))
	}
	g.Enter()
	g.machine.Discover(addrs, problem)
	g.Exit()
}

func (g *guestRole) Addr() string { return "" }

func (g *guestRole) Guests() int { return 0 }

func (g *guestRole) Standing() *wire.Standing { return g.standing.Load() }

func (g *guestRole) Report() wire.Report {
	g.Enter()
	defer g.Exit()
	if g.ctx.Err() != nil {
		return wire.Report{Why: "this node is closed"}
	}
	return g.machine.Report()
}

func (g *guestRole) Recover(context.Context) error {
	return errors.New("cannot recover: a guest has no vote; call Recover on a member, or run peerlock recover")
}

func (g *guestRole) denied() bool { return g.machine.Denied() }

func (g *guestRole) begin(now wire.Time) { g.machine.Advance(now) }

func (g *guestRole) exit() {
	deadline := g.machine.Settle()
	if s := g.machine.Standing(); s != g.standing.Load() {
		g.standing.Store(s)
	}
	if g.machine.Done() {
		g.left.Notify()
	}
	if g.ctx.Err() == nil {
		g.clock.schedule(deadline)
	}
	pings := g.routes.takeUnsent()
	g.finish(wire.Never)
	for _, p := range pings {
		p.route.transmit(p.ping)
	}
}

// onAlarm runs a step. The clock need not poll more often in a busy program, because only an answer to a ping can arrive, and the
// machine has a deadline soon after each ping.
func (g *guestRole) onAlarm(bool) {
	g.Enter()
	g.clock.rang(g.Time, false)
	g.Exit()
}

func (g *guestRole) leave() { g.machine.Close() }

func (g *guestRole) stop() error {
	g.Enter()
	g.cancel()
	g.clock.stop()
	g.Exit()
	g.admin.close()
	g.endGoroutines()
	return nil
}
