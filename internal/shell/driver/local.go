package driver

import (
	"cmp"
	"context"
	"errors"
	"os"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/core/node"
	"github.com/peerlock/peerlock/internal/shell/tracer"
	"github.com/peerlock/peerlock/internal/wire"
)

// A localRole is the Role of a node that is alone, and has no socket.
type localRole struct {
	*Node
	core   *node.Local
	tracer *tracer.Tracer // tracer is nil without a Trace.
}

// StartLocal starts a node that is alone.
func StartLocal(cfg Config) *Node {
	l := &localRole{Node: newNode(&cfg)}
	l.setName(cmp.Or(cfg.Name, ProcessName(os.Getpid())), cfg.Logger)
	core := node.LocalConfig{
		Locks: locks.Config{Name: l.Name, Lease: cfg.Lease, Textbook: cfg.Textbook}, Algorithm: cfg.Algorithm, Wall: cfg.Machine.Wall,
	}
	if cfg.Trace != nil {
		l.tracer = tracer.Start(cfg.Trace, l.Name, l.Noise)
		core.Locks.Trace = l.tracer.Record
	}
	l.core = node.NewLocal(core)
	l.run(l, l.core.Locks, cfg.Lease)
	l.Log.Warn("running alone", zap.String("detail", localWarning))
	return l.Node
}

const localWarning = "Local is set, so these locks exclude no other process; in production, set Join or Roster instead"

func (*localRole) Addr() string { return "" }

func (*localRole) Guests() int { return 0 }

func (l *localRole) Standing() *wire.Standing { return l.core.Standing(l.Now()) }

func (l *localRole) Report() wire.Report {
	if l.Standing().View == nil {
		return wire.Report{Why: "this node is closed"}
	}
	return wire.Report{Warnings: []string{localWarning}}
}

func (*localRole) Recover(context.Context) error {
	return errors.New("cannot recover: a Local node has no cluster, and always grants")
}

func (l *localRole) Overview(ctx context.Context, prefix string) (*locks.Overview, []byte, error) {
	overview, err := l.overviewBy(ctx, l.core.Locks, prefix)
	if err == nil {
		overview.Add("", wire.Hearing{Member: wire.Member{Name: l.Name, Incarnation: 1}})
	}
	return overview, nil, err
}

func (*localRole) denied() bool { return false }

func (l *localRole) begin(now wire.Time) { l.core.Begin(now) }

func (l *localRole) exit() {
	deadline := l.core.End(l.Time)
	if l.Closing() && l.core.Locks.Drained() {
		l.left.Notify()
	}
	l.finish(deadline)
}

func (l *localRole) leave() { l.core.Locks.Close() }

func (l *localRole) stop() error {
	l.Enter()
	l.core.Stop()
	l.core.Begin(l.Time)
	l.Exit()
	l.endGoroutines()
	if l.tracer != nil {
		l.tracer.Close()
	}
	return nil
}
