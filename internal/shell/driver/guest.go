package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/shell/discovery"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/transport"
)

// A guest is a Node that locks through a member.
type guest struct {
	*Node
	machine  *guests.Guest
	standing atomic.Pointer[wire.Standing]
	dial     func(context.Context, string) (*grpc.ClientConn, error)
	lines    map[*guests.Line]*line // Under the node's mutex.
	command  bool

	life context.Context // Every line ends with it.
	end  context.CancelFunc
}

// StartGuest starts a guest.
func StartGuest(cfg Config) (*Node, error) {
	g := &guest{Node: newNode(&cfg), lines: map[*guests.Line]*line{}, command: cfg.Machine.Command}
	cfg.Transport.Site = new(atomic.Uint64)
	var err error
	if g.dial, err = transport.Dialer(cfg.Transport); err != nil {
		return nil, err
	}
	seeds, err := discovery.NewGuestLookup(cfg.Machine.Network, transport.DefaultPort, cfg.Join, cfg.Discover, cfg.Roster)
	if err != nil {
		return nil, err
	}
	g.baptise(cmp.Or(cfg.Name, ProcessName(os.Getpid())), cfg.Logger)
	setup := guests.Config{Name: g.Name, Lease: cfg.Lease, Command: g.command, Network: g, Rand: newRand()}
	if g.command {
		setup.First = cfg.Join[0]
	}
	g.machine = guests.NewGuest(setup)
	g.standing.Store(g.machine.Standing())
	g.life, g.end = context.WithCancel(context.Background())
	g.run(g, g.machine, cfg.Lease)
	if g.command { // It dials an address as it was typed, since a certificate may hold that name.
		g.discovered(cfg.Join, nil)
	} else {
		g.running.Go(func() { seeds.Run(g.life, cfg.Transport.Site, g.homeless, g.discovered) })
	}
	return g.Node, nil
}

// ProcessName names a process by this machine and its id.
func ProcessName(pid int) string {
	machine, _ := os.Hostname()
	return fmt.Sprintf("%.100s/%d", machine, pid)
}

func (g *guest) homeless() bool { return g.Now() >= g.Standing().Notice }

func (g *guest) discovered(addrs []string, err error) {
	problem := ""
	if err != nil {
		problem = err.Error()
		g.Noise.Write(zap.WarnLevel, "cannot look up members; will keep trying", zap.Error(err))
	}
	g.Enter()
	g.machine.Discover(addrs, problem)
	g.Exit()
}

func (g *guest) Addr() string { return "" }

func (g *guest) Guests() int { return 0 }

func (g *guest) Standing() *wire.Standing { return g.standing.Load() }

func (g *guest) Report() wire.Report {
	g.Enter()
	defer g.Exit()
	if g.life.Err() != nil {
		return wire.Report{Why: "this node is closed"}
	}
	return g.machine.Report()
}

func (g *guest) Recover(context.Context) error {
	return errors.New("cannot recover: a guest has no vote; call Recover on a member, or run peerlock recover")
}

func (g *guest) denied() bool { return g.machine.Denial() != "" }

func (g *guest) begin(now wire.Time) { g.machine.Advance(now) }

func (g *guest) exit() {
	deadline := g.machine.Settle()
	if s := g.machine.Standing(); s != g.standing.Load() {
		g.standing.Store(s)
	}
	if g.machine.Done() {
		g.left.Notify()
	}
	g.finish(deadline)
}

func (g *guest) leave() { g.machine.Close() }

func (g *guest) stop() error {
	g.end()
	g.endGoroutines()
	return nil
}
