package main

import (
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/command/supervise"
	"github.com/peerlock/peerlock/mutex"
)

// grace is the time from SIGTERM to SIGKILL, if a hold runs out with no word from its host.
func grace(lease time.Duration) time.Duration { return lease / 8 }

// guard returns once the command and all that it started are dead. Until then it does nothing that
// could block: even writing to stderr can.
func (r *runner) guard(command *supervise.Command, hold *mutex.Hold) (supervise.Outcome, error) {
	var (
		now      = r.clock.Now
		ended    = hold.Context().Done()
		lease    time.Duration
		stopping bool
	)
	for alarm := time.NewTimer(0); ; {
		if !stopping {
			lease = r.guest.Status().Lease
			r.extend(hold)
			stopping = ended == nil || now() >= r.certain-grace(lease)
		}
		switch left := r.certain - now(); {
		case !stopping: // Timers do not count a suspend, so none is long.
			alarm.Reset(min(left-grace(lease), lease/20, watchPace))
		case left > 0:
			command.Terminate()
			alarm.Reset(min(left, watchPace))
		default:
			command.Kill()
		}

		select {
		case <-alarm.C:
		case <-ended:
			ended = nil
		case signal := <-r.signals.C:
			command.Forward(signal)
		case outcome := <-command.Dead:
			return outcome, r.loss(hold, outcome, now()-r.certain-lease/10) // Nobody is granted the name within the notice.
		}
	}
}

// extend notes how far the hold is certain. What once was stays so, even after the hold has ended.
func (r *runner) extend(hold *mutex.Hold) {
	if now, left := r.clock.Now(), hold.Remaining(); left > 0 {
		r.certain = max(r.certain, now+left)
	}
}

// loss returns an error if the lock did not last for as long as the command needed it.
func (r *runner) loss(hold *mutex.Hold, outcome supervise.Outcome, late time.Duration) error {
	if late > 0 && hold.Err() != nil {
		return failf(exitLost, "lock %s was lost, and the command may have outlived it by up to %s: %s", shown(r.name), brief(late), r.reason(hold))
	}
	if outcome.Abandoned {
		return failf(outcome.Code, "run was killed, so its command was killed too")
	}
	if outcome.Stopped {
		return failf(exitLost, "lock %s was lost, so the command was stopped: %s", shown(r.name), r.reason(hold))
	}
	return nil
}

// reason says why a hold has ended, or is about to.
func (r *runner) reason(hold *mutex.Hold) string {
	if err := hold.Err(); err != nil {
		if _, why, _ := strings.Cut(r.plain(err), mutex.ErrLost.Error()+": "); !strings.Contains(why, "lease ran out") {
			return why
		}
	}
	return "the node did not renew it in time"
}
