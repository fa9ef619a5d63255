// Package driver runs the pure machines of a member or a guest. It gives them time, connections and a disk, and makes
// no decision of the protocol.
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

	"github.com/peerlock/peerlock/internal/core/history"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/shell/ratelog"
	"github.com/peerlock/peerlock/internal/shell/spool"
	"github.com/peerlock/peerlock/internal/wire"
)

// Package mutex exports these errors.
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
	History(q *locks.Query, f history.Filter, timeout time.Duration)
	Blocking() time.Duration
	EndQuery(*locks.Query) *locks.Report
	CanGrant() bool
	Meter() *locks.Meter
}

// A Role is what a member, a guest and a local node do differently.
type Role interface {
	Addr() string
	// Standing returns the latest view and lease. It takes no lock.
	Standing() *wire.Standing
	Report() wire.Report
	Recover(context.Context) error
	// Overview sums up the cluster. A guest also returns the mutex.Status of its host, as JSON.
	Overview(ctx context.Context, prefix string) (overview *locks.Overview, status []byte, err error)
	// Guests returns how many guests lock through the node. It is called within a step.
	Guests() int

	// denied reports whether every member that answers refuses this node. It is called within a step.
	denied() bool
	// begin brings the machine up to date at the start of a step.
	begin(now wire.Time)
	// exit does what the machine asks for at the end of a step. It must call Node.finish.
	exit()
	// leave begins to close the node. It is called within a step.
	leave()
	// stop closes every connection, once the node has left.
	stop() error
}

// A Node is a running member or guest. A goroutine that has an input for the lock machine runs a step itself, between Enter
// and Exit, since waking another goroutine would cost more than the step. Nothing within a step may block or do I/O.
type Node struct {
	Role
	Name  string
	Now   func() wire.Time
	Log   *zap.Logger
	Noise *ratelog.Log // Noise is a rate-limited log, for events that peers can cause at will.

	Sharing    Sharing
	Purpose    wire.Purpose  // Purpose is that of the node's plain locks.
	Unobserved atomic.Uint64 // Unobserved counts the events that slow observers have missed.

	// mu is held during a step, and guards the fields of this group.
	mu        sync.Mutex
	Locks     Locker
	Time      wire.Time // Time is when the current step began.
	meter     *locks.Meter
	alarm     *time.Timer
	alarmAt   wire.Time
	ready     chan struct{} // ready is nil, or is to be closed once the node can grant or is denied.
	obstacles map[target]*ObstacleQuery
	watches   subscriptions // watches has the subscriptions of Watch and of the obstacles.
	lookups   subscriptions // lookups has the latest subscription of Holders for each name.

	spool   spool.Spool
	wake    background.Signal // wake asks for a step.
	closing chan struct{}     // closing is closed when Close begins.
	left    background.Signal // left is notified once the node has left the cluster.
	stopped chan struct{}     // stopped is closed when the goroutines are to end.
	running sync.WaitGroup

	closeCalled atomic.Bool
	closeDone   chan struct{}
	closeErr    error
}

func newNode(cfg *Config) *Node {
	n := &Node{
		Now: cfg.Machine.Now, alarmAt: wire.Never, wake: background.NewSignal(), left: background.NewSignal(),
		closing: make(chan struct{}), stopped: make(chan struct{}), closeDone: make(chan struct{}),
		obstacles: map[target]*ObstacleQuery{},
	}
	n.Purpose = cfg.Machine.Purpose
	n.Sharing.Node = rand.Uint64()
	cfg.Logger = n.spool.Wrap(cfg.Logger)
	cfg.Transport.Logger, cfg.Transport.Network = cfg.Logger, cfg.Machine.Network
	return n
}

func (n *Node) setName(name string, logger *zap.Logger) {
	n.Name, n.Log = name, logger.With(zap.String("node", name))
	n.Noise = ratelog.New(n.Log)
}

func (n *Node) run(role Role, machine Locker, lease time.Duration) {
	n.Role, n.Locks, n.meter, n.alarm = role, machine, machine.Meter(), time.NewTimer(wire.Never)
	n.running.Go(n.runTimer)
	n.running.Go(func() { n.explainWaits(2 * lease) })
}

// runTimer runs a step at each deadline of the machine, and when the standing has changed.
func (n *Node) runTimer() {
	defer n.alarm.Stop()
	for {
		select {
		case <-n.alarm.C:
		case <-n.wake:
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

// finish ends a step, and sets the alarm for the next.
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
	n.Log.Warn("holds lost", zap.Int("count", lost.Count), zap.String("first", lost.Name), zap.Stringer("reason", lost.Reason),
		zap.String("error", "hold lost: "+locks.Explain(lost.State, lost.Reason)))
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

// WhyNot says why a node cannot grant. A report has no reason if the lock machine is the cause, and not the lease.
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
	// A sync.Once would not do, because a second caller's wait for it would stop the clock of testing/synctest.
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
