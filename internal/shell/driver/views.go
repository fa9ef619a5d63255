package driver

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/membership"
)

// A viewLoop drives the membership machine, which keeps the member's lease. It never takes the mutex of the lock
// machine, whose holder may be busy with a million names.
type viewLoop struct {
	steps    *background.Serial // steps runs all that touches the machine or the fields below.
	reportMu chan struct{}      // A report takes reportMu first, so that a heartbeat waits behind one report at most.
	clock    heartbeatClock
	stopped  bool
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
	m.viewLoop.steps.Do(func() func() { return m.takeViewStep(input) })
}

// takeViewStep runs one step, and returns the part of its work that need not hold up the next step.
func (m *Member) takeViewStep(input func(*membership.Machine, wire.Time)) (afterwards func()) {
	v := &m.viewLoop
	if v.stopped {
		return nil
	}
	now := m.Now()
	input(m.Core.Views, now)
	step, changed := m.Core.StepViews(now)
	m.transmit(&step)
	v.clock.schedule(step.Deadline)
	var missing []string // It is computed here, so that a heartbeat's goroutine never waits behind the reports.
	if slices.ContainsFunc(step.Events, func(e wire.Event) bool { return e.Kind == wire.Lapsed }) {
		missing = m.Core.Views.Report(now).Missing
	}
	return func() {
		// A datagram takes a system call, during which the scheduler may give the processor to a busy goroutine.
		for _, out := range step.Send {
			if out.IsDatagram() {
				m.transport.Send(out.To, out.Control)
			}
		}
		if changed {
			m.wake.Notify()
		}
		for _, e := range step.Events {
			m.logEvent(e, missing)
		}
		if step.Left {
			m.left.Notify()
		}
	}
}

// transmit does the part of a step that concerns the streams and the disk. It never blocks.
func (m *Member) transmit(step *wire.Step) {
	if step.Peers != nil {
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
