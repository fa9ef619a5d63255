package mutex

import (
	"fmt"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/membership"
)

// diskPatience is how long a report waits for the membership machine, which only a disk can hold up.
const diskPatience = 50 * time.Millisecond

// views drives the membership machine.
type views struct {
	turn    chan struct{}       // A mutex that can be waited for with a timeout.
	machine *membership.Machine // Nil once the node has stopped.
	alarm   *time.Timer
	alarmAt wire.Time
	nudged  chan struct{} // The lock machine needs something new.
	left    chan struct{} // Gets a value once leaving has run its course.
}

func (v *views) nudge() { signal(v.nudged) }

// signal leaves a value in a channel with room for one, unless one is there.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (n *Node) startViews(cfg *Config, saved *wire.State, wall func() int64) {
	settings := membership.Config{
		Name: n.name, Addr: n.Addr(), Expect: cfg.Expect, Algorithm: wire.Algorithm(cfg.Algorithm),
		Lease: cfg.Lease, RecoverAfter: cfg.RecoverAfter, Roster: cfg.Roster != nil,
		Rand: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), Wall: wall,
	}
	if n.disk != nil {
		settings.Save = n.disk.Save
	}
	n.views = views{
		turn: make(chan struct{}, 1), nudged: make(chan struct{}, 1), left: make(chan struct{}, 1),
		machine: membership.New(settings, saved, n.now()),
		alarm:   time.NewTimer(wire.Never), alarmAt: wire.Never,
	}
}

// keepViewTime steps the machine at its deadlines, and passes on what the lock machine needs.
func (n *Node) keepViewTime() {
	v := &n.views
	defer v.alarm.Stop()
	for {
		n.stepViews(func(m *membership.Machine, now wire.Time) {
			v.alarmAt = wire.Never
			m.Need(now, *n.needs.Load())
		})
		select {
		case <-v.alarm.C:
		case <-v.nudged:
		case <-n.stopped:
			return
		}
	}
}

// stepViews gives the machine an input, and does what it asks for.
func (n *Node) stepViews(input func(*membership.Machine, wire.Time)) {
	v := &n.views
	v.turn <- struct{}{}
	if v.machine == nil {
		<-v.turn
		return
	}
	now := n.now()
	input(v.machine, now)
	step := v.machine.Step(now)
	// The standing comes first: a message may give up a lease that holders must know to be over.
	changed := n.standing.Swap(step.Standing) != step.Standing
	n.transmit(&step)
	if step.Deadline < v.alarmAt {
		v.alarmAt = step.Deadline
		v.alarm.Reset(step.Deadline - n.now())
	}
	if step.Left {
		signal(v.left)
	}
	<-v.turn

	if changed {
		n.enter()
		n.exit()
	}
	for _, e := range step.Events {
		n.logEvent(e)
	}
}

func (n *Node) logEvent(e wire.Event) {
	detail := zap.String("detail", e.Detail)
	switch e.Kind {
	case wire.Installed:
		n.log.Info("new view", zap.Uint64("epoch", e.View.Epoch), zap.Strings("members", e.View.Names()), detail)
	case wire.LeftView:
		if !n.isClosing() {
			n.log.Warn("left the view", detail)
		}
	case wire.Lapsed:
		n.log.Warn("lease ran out", detail, zap.Strings("missing", n.report().Missing))
	case wire.Trouble:
		n.log.Warn("needs attention", detail)
	}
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
		ready := n.now() < n.standing.Load().Notice
		if !ready && !wasReady {
			n.noise.Write(zap.WarnLevel, "cannot grant locks", zap.String("detail", n.report().Why))
		}
		wasReady = ready
	}
}

func (n *Node) report() wire.Report {
	v := &n.views
	select {
	case v.turn <- struct{}{}:
	case <-time.After(diskPatience):
		return wire.Report{Why: "this node is slow to answer; check its load, and the disk of DataDir"}
	}
	defer func() { <-v.turn }()
	if v.machine == nil {
		return wire.Report{Why: "this node is closed"}
	}
	r := v.machine.Report(n.now())
	n.discovery.Explain(&r)
	return r
}

// noQuorum explains a node that has been found unable to grant.
func (n *Node) noQuorum() error { return fmt.Errorf("%w: %s", ErrNoQuorum, whyNot(n.report())) }

// whyNot fills in the reason where it is the lock machine that holds back, and not the lease.
func whyNot(r wire.Report) string {
	if r.Why == "" {
		return "this node is about to grant again, after a restart, a lost lease or a change of view"
	}
	return r.Why
}

func (n *Node) leaveCluster() {
	n.stepViews((*membership.Machine).Leave)
	<-n.views.left
}

func (n *Node) stopViews() {
	v := &n.views
	v.turn <- struct{}{}
	v.machine = nil
	n.standing.Store(&wire.Standing{Term: n.standing.Load().Term + 1})
	<-v.turn
	n.enter()
	n.exit()
}

func (n *Node) isClosing() bool {
	select {
	case <-n.closing:
		return true
	default:
		return false
	}
}
