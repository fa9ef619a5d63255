package mutex

import (
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// locking drives the lock machine. Whoever has an input steps the machine there and then, between
// enter and exit, since waking another goroutine would cost more than all the rest. Nothing between
// the two may block or do I/O.
type locking struct {
	mu       sync.Mutex
	locks    *locks.Machine
	stepTime wire.Time // When the current step began.

	alarm   *time.Timer
	alarmAt wire.Time

	ready   chan struct{} // If not nil, to be closed once the node can grant.
	stepped chan struct{} // If not nil, to be closed after the next step.
	loss    loss          // What the current step has to log.

	closed     bool
	closeBy    wire.Time // When Close ends the holds that are left.
	windowsEnd wire.Time // When the last window of a Once ends.

	courtesy     courtesy
	waits, holds histogram
}

// A loss sums up the holds that one step has ended.
type loss struct {
	count int
	name  string // Of the first.
	why   error
}

func (n *Node) startLocking(cfg *Config) {
	n.locks = locks.New(locks.Config{Lease: cfg.Lease, Textbook: cfg.Textbook})
	if cfg.Trace != nil {
		n.startTracer(cfg.Trace)
	}
	n.closeBy = wire.Never
	n.alarm, n.alarmAt = time.NewTimer(wire.Never), wire.Never
	n.running.Go(n.keepLockTime)
}

// keepLockTime steps the machine when time alone has changed something.
func (n *Node) keepLockTime() {
	defer n.alarm.Stop()
	for {
		select {
		case <-n.alarm.C:
			n.enter()
			n.alarmAt = wire.Never
			n.exit()
		case <-n.stopped:
			return
		}
	}
}

// enter begins a step. It reads the clock before the standing, so that a pause between the two
// cannot make a lease that was renewed in time look lapsed.
func (n *Node) enter() {
	n.mu.Lock()
	n.stepTime = n.now()
	n.locks.Advance(n.stepTime, n.standing.Load())
}

// exit ends a step, and does what the machine asks for.
func (n *Node) exit() { n.exitAndWatch(nil) }

// exitAndWatch is exit, and has next closed at the end of the following step.
func (n *Node) exitAndWatch(next chan struct{}) {
	out := n.locks.Output()
	// An alarm that is overdue may still be far off, since timers do not count a suspend.
	if out.Deadline < n.alarmAt || n.alarmAt <= n.stepTime {
		n.alarmAt = out.Deadline
		n.alarm.Reset(out.Deadline - n.stepTime)
	}
	if out.Needs != *n.needs.Load() {
		n.needs.Store(new(out.Needs))
		n.views.nudge()
	}
	if n.ready != nil && n.locks.CanGrant() {
		close(n.ready)
		n.ready = nil
	}
	if n.stepped != nil {
		close(n.stepped)
	}
	lost := n.loss
	n.stepped, n.loss = next, loss{}
	n.mu.Unlock()

	if out.Due|out.Redial != 0 {
		n.dispatch(out.View, out.Due, out.Redial)
	}
	if lost.count > 0 {
		n.log.Warn("holds lost", zap.Int("count", lost.count), zap.String("first", lost.name), zap.Error(lost.why))
	}
	if out.Problem != nil {
		n.noise.Write(zap.WarnLevel, "a member sent a lock message that makes no sense", zap.Error(out.Problem))
	}
}
