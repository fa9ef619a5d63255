// Package driver runs the pure machines of a member or a guest: it gives them time, connections and a disk, and
// decides nothing.
package driver

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/shell/quiet"
	"github.com/peerlock/peerlock/internal/shell/spool"
	"github.com/peerlock/peerlock/internal/wire"
)

// Errors that package mutex exports.
var (
	ErrNoQuorum = errors.New("no quorum")
	ErrClosed   = errors.New("node closed")
)

// A Locker is a locks.Machine, or the guest.Machine that stands in for one.
type Locker interface {
	Acquire(*locks.Request, locks.Spec)
	Release(*locks.Request) locks.State
	ExpireAt(*locks.Request, wire.Time)
	Certain(*locks.Request) wire.Time
	Holder(name string) *locks.Request
	Inspect(q *locks.Query, name string, patience time.Duration)
	Watch(q *locks.Query, name string)
	EndQuery(*locks.Query) *locks.Report
	CanGrant() bool
	Meter() *locks.Meter
}

// A Role is what a member and a guest do differently.
type Role interface {
	Addr() string
	Standing() *wire.Standing // It takes no lock.
	Report() wire.Report
	Recover(context.Context) error
	Guests() int // Within a step.

	denied() bool // Within a step, it reports whether every member that answers turns this node away.
	begin(now wire.Time)
	exit()       // It ends with finish.
	leave()      // Within a step, it begins to close.
	stop() error // Once it has left, it hangs up on everyone.
}

// A Node is a running member or guest. Whoever has an input for its lock machine steps that there and then, between
// Enter and Exit, since waking another goroutine would cost more than all the rest. Nothing between the two may
// block or do I/O.
type Node struct {
	Role
	Name  string
	Now   func() wire.Time
	Log   *zap.Logger
	Noise *quiet.Log // For what peers can cause at will.

	Sharing Sharing

	mu        sync.Mutex
	Locks     Locker
	Time      wire.Time // When the current step began.
	meter     *locks.Meter
	alarm     *time.Timer
	alarmAt   wire.Time
	ready     chan struct{} // If not nil, to be closed once the node can grant, or is denied.
	peeks     map[target]*Peek
	looksPaid wire.Time // When the inspections of peeks so far will have had their lookGap each.

	spool   spool.Spool
	nudge   background.Signal // Asks for a step.
	closing chan struct{}     // Closed when Close begins.
	left    background.Signal // Rung once leaving has run its course.
	stopped chan struct{}     // Closed when the goroutines are to end.
	running sync.WaitGroup

	closeCalled atomic.Bool
	closeDone   chan struct{}
	closeErr    error
}

func newNode(cfg *Config) *Node {
	n := &Node{
		Now: cfg.Machine.Now, alarmAt: wire.Never, nudge: background.NewSignal(), left: background.NewSignal(),
		closing: make(chan struct{}), stopped: make(chan struct{}), closeDone: make(chan struct{}), peeks: map[target]*Peek{},
	}
	n.Sharing.Node = rand.Uint64()
	cfg.Logger = n.spool.Wrap(cfg.Logger)
	cfg.Transport.Logger, cfg.Transport.Network = cfg.Logger, cfg.Machine.Network
	return n
}

func (n *Node) baptise(name string, logger *zap.Logger) {
	n.Name, n.Log = name, logger.With(zap.String("node", name))
	n.Noise = quiet.New(n.Log)
}

func (n *Node) run(role Role, machine Locker, lease time.Duration) {
	n.Role, n.Locks, n.meter, n.alarm = role, machine, machine.Meter(), time.NewTimer(wire.Never)
	n.running.Go(n.keepTime)
	n.running.Go(func() { n.explainWaits(2 * lease) })
}

// keepTime steps the machine when time alone has changed something, or views have.
func (n *Node) keepTime() {
	defer n.alarm.Stop()
	for {
		select {
		case <-n.alarm.C:
		case <-n.nudge:
		case <-n.stopped:
			return
		}
		n.Enter()
		n.alarmAt = wire.Never
		n.Exit()
	}
}

// Enter begins a step.
func (n *Node) Enter() {
	n.mu.Lock()
	n.Time = n.Now()
	n.begin(n.Time)
}

// Exit ends a step, and does what the machine asks for.
func (n *Node) Exit() { n.exit() }

func (n *Node) finish(deadline wire.Time) {
	// An alarm that is overdue may still be far off, since timers do not count a suspend.
	if deadline < n.alarmAt || n.alarmAt <= n.Time {
		n.alarmAt = deadline
		n.alarm.Reset(deadline - n.Time)
	}
	if n.ready != nil && (n.Locks.CanGrant() || n.denied()) {
		close(n.ready)
		n.ready = nil
	}
	if n.meter.Loss.Count == 0 {
		n.mu.Unlock()
		return
	}
	lost := n.meter.Loss
	n.meter.Loss = locks.Loss{}
	n.mu.Unlock()
	n.Log.Warn("holds lost", zap.Int("count", lost.Count), zap.String("first", lost.Name), zap.String("error", "hold lost: "+lost.Cause.Error()))
}

// Ready waits until the node can grant. If it can, Ready returns nil even if ctx is done.
func (n *Node) Ready(ctx context.Context) error {
	for {
		n.Enter()
		ready, denied := n.Locks.CanGrant(), n.denied()
		if !ready && n.ready == nil {
			n.ready = make(chan struct{})
		}
		wait := n.ready
		n.Exit()
		switch {
		case n.Closing():
			return ErrClosed
		case ready:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("%w: %w", ctx.Err(), n.NoQuorum())
		case denied:
			return n.NoQuorum()
		}
		select {
		case <-wait:
		case <-n.closing:
		case <-ctx.Done():
		}
	}
}

// NoQuorum explains a node that has been found unable to grant.
func (n *Node) NoQuorum() error { return fmt.Errorf("%w: %s", ErrNoQuorum, WhyNot(n.Report())) }

// WhyNot fills in the reason where it is the lock machine that holds back, and not the lease.
func WhyNot(r wire.Report) string {
	if r.Why == "" {
		return "this node is about to grant again, after a restart, a lost lease or a change of view"
	}
	return r.Why
}

// explainWaits logs why the node cannot grant, once that has lasted longer than a view change does.
func (n *Node) explainWaits(every time.Duration) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for wasReady := false; ; {
		select {
		case <-ticker.C:
		case <-n.closing:
			return
		}
		ready := n.Now() < n.Standing().Notice
		if !ready && !wasReady {
			n.Noise.Write(zap.WarnLevel, "cannot grant locks", zap.String("detail", n.Report().Why))
		}
		wasReady = ready
	}
}

// Inspect asks every member about a name, or about all. When ctx ends, it makes do with the answers that it has.
func (n *Node) Inspect(ctx context.Context, name string) (*locks.Report, error) {
	return n.Search(ctx, name, &locks.Query{})
}

// Search is Inspect, with the options of a query. Those are for a member.
func (n *Node) Search(ctx context.Context, name string, query *locks.Query) (*locks.Report, error) {
	answered := make(answered)
	query.Observer = answered
	n.Enter()
	n.Locks.Inspect(query, name, locks.InspectTimeout)
	n.Exit()
	select {
	case <-answered:
	case <-ctx.Done():
	case <-n.stopped:
	}
	n.Enter()
	report := n.Locks.EndQuery(query)
	n.Exit()
	switch {
	case !report.Alone:
		return report, nil
	case n.Closing():
		return nil, ErrClosed
	}
	return nil, n.NoQuorum()
}

// answered is closed when a query is done.
type answered chan struct{}

func (a answered) Changed() { close(a) }

// Closing reports whether Close has been called.
func (n *Node) Closing() bool {
	select {
	case <-n.closing:
		return true
	default:
		return false
	}
}

// Close leaves the cluster and ends every goroutine. It may be called twice, or from several goroutines.
func (n *Node) Close() error {
	// Not a sync.Once: a second caller's wait for one would stop the clock of testing/synctest.
	if !n.closeCalled.Swap(true) {
		n.Enter()
		close(n.closing)
		n.leave()
		n.Exit()
		<-n.left
		n.closeErr = n.stop()
		n.spool.Close()
		close(n.closeDone)
	}
	<-n.closeDone
	return n.closeErr
}

func (n *Node) endGoroutines() {
	close(n.stopped)
	n.running.Wait()
}
