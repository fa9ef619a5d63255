package driver

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/membership"
)

// A viewLoop drives the membership machine, which keeps the member's lease. It never takes the mutex of the lock
// machine, whose holder may be busy with a million names.
type viewLoop struct {
	reportMu chan struct{} // A report takes reportMu first, so that a heartbeat waits behind one report at most.
	peers    atomic.Int64  // peers is how many addresses the machine pings.

	steps   *background.Serial // steps runs all that touches the machine or the fields below.
	clock   heartbeatClock
	stopped bool
}

// maxViewInputs limits the inputs that wait for the membership machine. Beyond it, the goroutines that bring them wait.
const maxViewInputs = 256

func (m *Member) onViewAlarm(busy bool) {
	m.stepViews(func(_ *membership.Machine, now wire.Time) { m.viewLoop.clock.rang(now, busy) })
}

// wakeViews steps the membership machine with no input, as when the needs of the lock machine have changed.
func (m *Member) wakeViews() { m.stepViews(func(*membership.Machine, wire.Time) {}) }

func (m *Member) onControl(c wire.Control) {
	m.stepViews(func(v *membership.Machine, now wire.Time) { v.Receive(now, c) })
}

// stepViews gives the membership machine an input, and does what it asks for. If another goroutine is stepping the
// machine, that goroutine takes this step too, and stepViews returns at once.
func (m *Member) stepViews(input func(*membership.Machine, wire.Time)) {
	// Everything that a heartbeat needs is allocated here, where a wait for the garbage collector holds up no other step.
	s := &viewStep{input: input, standing: new(wire.Standing)}
	s.Send = make([]wire.Outgoing, 0, 2*m.viewLoop.peers.Load())
	finish := func() { m.finishViewStep(s) }
	m.viewLoop.steps.Do(func() func() {
		if !m.viewLoop.stopped {
			m.takeViewStep(s)
			return finish
		}
		return nil
	})
}

// A viewStep is one step of the membership machine, with its input and its results.
type viewStep struct {
	input    func(*membership.Machine, wire.Time)
	standing *wire.Standing // standing is memory that the machine may use.

	wire.Step
	changed bool     // changed says that the lock machine must be stepped.
	missing []string // missing has the nodes that are not heard, if the lease has lapsed.
}

func (m *Member) takeViewStep(s *viewStep) {
	views, now := m.Core.Views, m.Now()
	views.Lend(s.Send, s.standing)
	s.input(views, now)
	s.Step, s.changed = m.Core.StepViews(now)
	m.transmit(&s.Step)
	m.viewLoop.clock.schedule(s.Deadline)
	// The report is made here, so that a heartbeat's goroutine never waits behind other reports.
	if slices.ContainsFunc(s.Events, func(e wire.Event) bool { return e.Kind == wire.Lapsed }) {
		s.missing = views.Report(now).Missing
	}
}

// finishViewStep does the work of a step that need not hold up the next. That includes the datagrams, because during a
// system call the scheduler may give the processor to a busy goroutine.
func (m *Member) finishViewStep(s *viewStep) {
	for _, out := range s.Send {
		if out.IsDatagram() {
			m.transport.Send(out.To, out.Control)
		}
	}
	if s.changed {
		m.wake.Notify()
	}
	for _, e := range s.Events {
		m.logEvent(e, s.missing)
	}
	if s.Left {
		m.left.Notify()
	}
}

// transmit does the part of a step that concerns the streams and the disk. It never blocks.
func (m *Member) transmit(step *wire.Step) {
	if step.Peers != nil {
		m.viewLoop.peers.Store(int64(len(step.Peers)))
		m.transport.Keep(step.Peers)
		m.discovery.Track(step.Peers)
	}
	if step.Save != nil {
		m.disk.writes <- step.Save
	}
	if step.Read != 0 {
		m.discovery.ReadRoster(step.Read)
	}
	for _, addr := range step.Redial {
		m.transport.Redial(addr)
	}
	for _, out := range step.Send {
		if !out.IsDatagram() {
			m.transport.Send(out.To, out.Control)
		}
	}
}

func (m *Member) logEvent(e wire.Event, missing []string) {
	detail := zap.String("detail", e.Detail)
	switch e.Kind {
	case wire.Installed:
		m.Log.Info("new view", zap.Uint64("epoch", e.View.Epoch), zap.Strings("members", e.View.Names()), detail)
	case wire.LeftView:
		if !m.Closing() {
			m.Log.Warn("left the view", detail)
		}
	case wire.Lapsed:
		m.Log.Warn("lease ran out", detail, zap.Strings("missing", missing))
	case wire.Trouble:
		m.Log.Warn("needs attention", detail)
	}
}

// Report describes the member's view and peers, for the status.
func (m *Member) Report() wire.Report {
	v := &m.viewLoop
	v.reportMu <- struct{}{}
	defer func() { <-v.reportMu }()
	r := wire.Report{Why: "this node is closed"}
	var stopped bool
	v.steps.Wait(func() {
		if stopped = v.stopped; !stopped {
			r = m.Core.Views.Report(m.Now())
		}
	})
	if !stopped {
		m.discovery.Explain(&r)
		m.transport.Explain(&r)
	}
	return r
}

// Recover starts a recovery (rule S6), and waits until this node can grant.
func (m *Member) Recover(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		err = ErrClosed
		m.stepViews(func(v *membership.Machine, now wire.Time) {
			if !m.Closing() {
				err = v.Recover(now)
			}
		})
		m.viewLoop.steps.Wait(func() {}) // Steps run in order, so the one above is over.
	}
	if err != nil {
		return fmt.Errorf("cannot recover: %w", err)
	}
	if err = m.Ready(ctx); err != nil {
		m.stepViews((*membership.Machine).CancelRecovery)
	}
	return err
}

func (m *Member) stopViews() {
	v := &m.viewLoop
	v.steps.Wait(func() {
		v.stopped = true
		v.clock.stop()
		m.Core.Stop()
	})
	m.Enter()
	m.Exit()
}
