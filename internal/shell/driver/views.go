package driver

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/membership"
)

// A viewLoop drives the membership machine, which keeps the member's lease. It never takes the mutex of the lock
// machine, whose holder may be busy with a million names.
type viewLoop struct {
	fifoMu   chan struct{} // fifoMu is a mutex that serves its waiters in order. It guards the machine and this struct.
	reportMu chan struct{} // A report takes reportMu first, so that a heartbeat waits behind one report at most.
	stopped  bool
	alarm    *time.Timer
	alarmAt  wire.Time
	wake     background.Signal // wake asks for a step, because the needs of the lock machine have changed.
}

// runViewTimer steps the membership machine at its deadlines, and when the lock machine asks.
func (m *Member) runViewTimer() {
	v := &m.viewLoop
	defer v.alarm.Stop()
	for {
		m.stepViews(func(*membership.Machine, wire.Time) { v.alarmAt = wire.Never })
		select {
		case <-v.alarm.C:
		case <-v.wake:
		case <-m.stopped:
			return
		}
	}
}

func (m *Member) onControl(c wire.Control) {
	m.stepViews(func(v *membership.Machine, now wire.Time) { v.Receive(now, c) })
}

// stepViews gives the membership machine an input, and does what it asks for.
func (m *Member) stepViews(input func(*membership.Machine, wire.Time)) {
	v := &m.viewLoop
	v.fifoMu <- struct{}{}
	if v.stopped {
		<-v.fifoMu
		return
	}
	now := m.Now()
	input(m.Core.Views, now)
	step, changed := m.Core.StepViews(now)
	m.transmit(&step)
	if step.Deadline < v.alarmAt {
		v.alarmAt = step.Deadline
		v.alarm.Reset(step.Deadline - m.Now())
	}
	var missing []string // It is computed here, so that a heartbeat's goroutine never waits behind the reports.
	if slices.ContainsFunc(step.Events, func(e wire.Event) bool { return e.Kind == wire.Lapsed }) {
		missing = m.Core.Views.Report(now).Missing
	}
	<-v.fifoMu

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

// transmit does the part of a step that concerns the network and the disk. It never blocks.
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
		m.transport.Send(out.To, out.Control)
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
	v.fifoMu <- struct{}{}
	defer func() {
		<-v.fifoMu
		<-v.reportMu
	}()
	if v.stopped {
		return wire.Report{Why: "this node is closed"}
	}
	r := m.Core.Views.Report(m.Now())
	if m.discovery != nil {
		m.discovery.Explain(&r)
	}
	m.transport.Explain(&r)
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
	v.fifoMu <- struct{}{}
	v.stopped = true
	m.Core.Stop()
	<-v.fifoMu
	m.Enter()
	m.Exit()
}
