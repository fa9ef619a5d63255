package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/peerlock/peerlock/internal/command/supervise"
	"github.com/peerlock/peerlock/internal/system/clock"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/mutex"
)

// grace returns the time from SIGTERM to SIGKILL for a hold that its host has stopped renewing.
func grace(lease time.Duration) time.Duration { return lease / 8 }

// A guard keeps a command from outliving its hold.
type guard struct {
	name       string
	hold       *mutex.Hold
	guest      *mutex.Node
	report     func() wire.Report // report describes the guest.
	threat     wire.LossReason    // threat is what endangered the hold when the guard last looked.
	clock      *clock.Clock
	validUntil wire.Time // validUntil is the time until which the hold is known to be valid.
}

// watch stops the command if the hold is about to end. It returns once the command and all its descendants are dead.
// Until then it must do nothing that can block, which includes writing to stderr.
func (g *guard) watch(command *supervise.Command, signals <-chan os.Signal) (supervise.Outcome, error) {
	var (
		now      = g.clock.Now
		ended    = g.hold.Context().Done()
		lease    time.Duration
		stopping bool
	)
	for alarm := time.NewTimer(0); ; {
		if !stopping {
			lease = g.guest.Status().Lease
			g.extend()
			g.threat = g.report().Threat
			stopping = ended == nil || now() >= g.validUntil-grace(lease)
		}
		switch left := g.validUntil - now(); {
		case !stopping: // Timers stop while the machine is suspended, so each one is kept short.
			alarm.Reset(min(left-grace(lease), lease/20, pollInterval))
		case left > 0:
			command.Terminate()
			alarm.Reset(min(left, pollInterval))
		default:
			command.Kill()
		}

		select {
		case <-alarm.C:
		case <-ended:
			ended = nil
		case signal := <-signals:
			command.Forward(signal)
		case outcome := <-command.Dead:
			return outcome, g.lossError(outcome, now()-g.validUntil-lease/10) // Nobody else gets the name for a tenth of a lease.
		}
	}
}

// extend updates validUntil. It never lowers it, since the name is granted to nobody else before then, even if the hold
// ends.
func (g *guard) extend() {
	if now, left := g.clock.Now(), g.hold.Remaining(); left > 0 {
		g.validUntil = max(g.validUntil, now+left)
	}
}

// lossError returns an error if the lock did not last for as long as the command needed it.
func (g *guard) lossError(outcome supervise.Outcome, late time.Duration) error {
	if late > 0 && g.hold.Err() != nil {
		return failf(exitLost, "lock %s was lost, and the command may have outlived it by up to %s: %s", shown(g.name), roundDuration(late), g.reason())
	}
	if outcome.Abandoned {
		return failf(outcome.Code, "run was killed, so its command was killed too")
	}
	if outcome.Stopped {
		return failf(exitLost, "lock %s was lost, so the command was stopped: %s", shown(g.name), g.reason())
	}
	return nil
}

// reason says why the hold has ended, or is about to. The guard stops a command before its hold ends.
func (g *guard) reason() string {
	reason := g.threat
	if lost, ok := errors.AsType[*mutex.LostError](g.hold.Err()); ok {
		reason = wire.ParseLossReason(lost.Reason.String())
	}
	if reason == wire.NotLost {
		return reason.Sentence()
	}
	return fmt.Sprintf("%s (%s)", reason.Sentence(), reason)
}
