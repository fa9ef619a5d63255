package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/command/supervise"
	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/transport"
)

const (
	quietWait      = time.Second // How long a wait goes unmentioned.
	restartTimeout = time.Minute // How long a node has to come back, unless --timeout says.
)

// A setback ends one request for the lock, but not the wait.
type setback struct{ error }

// acquire returns nil once r.session holds the lock. It asks again if the node restarts meanwhile.
func (r *runner) acquire(ctx context.Context) error {
	cfg, err := r.client.credentials.load()
	if err != nil {
		return err
	}
	wait := ctx
	if r.timeout > 0 {
		var cancel context.CancelFunc
		wait, cancel = context.WithTimeout(ctx, r.timeout)
		defer cancel()
	}
	if err := r.client.dialWith(wait, cfg); err != nil {
		return err
	}
	r.signals = supervise.CatchSignals()
	var broke time.Time // When the last request ended.
	for served := time.Now(); ; {
		r.session = openSession(ctx, r.client, &admin.Acquire{Name: []byte(r.name), Try: r.try, Shared: r.shared, Limit: r.limit})
		err := r.await(wait, broke)
		if err == nil {
			return nil
		}
		r.hangUp()
		cause, again := errors.AsType[setback](err)
		if !again {
			return err
		}
		if r.try {
			return cause.error
		}
		broke = time.Now()
		if r.session.heard != 0 {
			served = broke
			go say("lost touch with the node at %s; asking again when it is back", r.client.addr)
		}
		if err := r.redial(wait, cfg, served, cause.error); err != nil {
			return err
		}
	}
}

// hangUp gives back the lock, or the place in line.
func (r *runner) hangUp() {
	r.session.release()
	r.client.close()
}

// redial connects again, or returns the last reason for which it could not.
func (r *runner) redial(wait context.Context, cfg transport.Config, served time.Time, why error) error {
	wait, cancel := context.WithCancel(wait)
	defer cancel()
	node, dialed := r.client, make(chan error, 1)
	go func() {
		for sleep(wait, waitingPace) && (r.timeout > 0 || time.Since(served) < restartTimeout) {
			if why = node.dialWith(wait, cfg); why == nil {
				break
			}
		}
		dialed <- why
	}()
	for {
		select {
		case err := <-dialed:
			r.client = node
			return err
		case signal := <-r.signals.C:
			if r.signals.Ends(signal) {
				return exitWith(exitSignal + int(signal.(syscall.Signal)))
			}
		}
	}
}

// await returns nil once the lock is held for long enough to start the command, and a lease has
// passed since the last request broke: a lone node with no data directory grants as soon as it is
// back, while the holder whom it forgot may still be stopping.
func (r *runner) await(wait context.Context, broke time.Time) error {
	wait, cancel := context.WithCancel(wait)
	defer cancel()
	s, sightings, told := r.session, r.lookOut(wait), false
	for unanswered := time.Duration(0); s.ended == nil; {
		if s.fence != 0 && s.clock.Now() < s.deadline.term() && time.Since(broke) > s.lease+wire.Margin(s.lease) {
			return nil
		}
		select {
		case n := <-s.news:
			s.hear(n)
			unanswered = 0
		case <-s.pace.C:
			// Counting ticks, not time, keeps a pause of this process from being blamed on the node.
			if unanswered += waitingPace; unanswered > answerTimeout && s.clock.Now()-s.heard > answerTimeout {
				return r.client.explain(context.DeadlineExceeded)
			}
			s.renew()
		case holders := <-sightings:
			if r.nest.count(holders) >= max(int(r.limit), 1) {
				return failf(exitUsage, "deadlock: this command runs within a hold of %s, and locks are not reentrant; take it only once", shown(r.name))
			}
			if !told && s.fence == 0 && s.clock.Now() >= quietWait {
				told = true
				go say("waiting for lock %s%s", shown(r.name), hindrance(holders, s.why)) // A full pipe must not hold up the renewals.
			}
		case <-wait.Done():
			return r.timedOut()
		case signal := <-r.signals.C:
			if r.signals.Ends(signal) {
				return exitWith(exitSignal + int(signal.(syscall.Signal)))
			}
		}
	}
	switch code := status.Code(s.ended); {
	case code == codes.AlreadyExists:
		return r.busy("is taken")
	case s.fence != 0:
		return setback{failf(exitUnavailable, "lock %s was lost before the command started: %s", shown(r.name), reason(s.ended))}
	case code == codes.Unavailable || code == codes.Canceled || code == codes.Aborted:
		return setback{r.client.explain(s.ended)}
	}
	return r.client.explain(s.ended)
}

// lookOut tells who is in the way, once the wait is worth a mention. If that may be a hold round
// this process, it looks at once, and goes on until every member has answered.
func (r *runner) lookOut(ctx context.Context) <-chan []mutex.Claim {
	sightings, node, nested := make(chan []mutex.Claim), r.client, r.nest.mentions(r.name)
	look := func() (whole bool) {
		found, err := node.list(ctx, r.name)
		select {
		case sightings <- slices.DeleteFunc(found.Claims, func(c mutex.Claim) bool { return !r.hinders(c) }):
		case <-ctx.Done():
		}
		return err == nil && len(found.Silent) == 0
	}
	if !r.try {
		go func() {
			if nested {
				look()
			}
			for sleep(ctx, quietWait) {
				if look() || !nested {
					return
				}
			}
		}()
	}
	return sightings
}

// hinders reports whether a claim has something that this run wants.
func (r *runner) hinders(c mutex.Claim) bool {
	return c.State != "waiting" && c.Semaphore == (r.limit > 0) && (!c.Shared || !r.shared)
}

// hindrance ends the sentence that mentions a wait.
func hindrance(holders []mutex.Claim, why string) string {
	switch {
	case why != "":
		return "; the node cannot grant: " + why
	case len(holders) == 0:
		return "; 'peerlock who' says who else is in line"
	}
	first := holders[0]
	text := fmt.Sprintf(", %s by %s for %s", first.State, shown(first.Node), time.Since(first.Since).Round(time.Second))
	if len(holders) > 1 {
		text += fmt.Sprintf(", and by %d more", len(holders)-1)
	}
	return text
}

func (r *runner) timedOut() error {
	if why := r.session.why; why != "" {
		return failf(exitUnavailable, "no lock after %s, because the node cannot grant: %s", r.timeout, why)
	}
	if r.session.heard == 0 {
		return failf(exitUnavailable, "no answer from %s after %s", r.client.addr, r.timeout)
	}
	return r.busy(fmt.Sprint("is still taken after ", r.timeout))
}

func (r *runner) busy(state string) error {
	if r.busyCode == 0 {
		return &exitError{}
	}
	return failf(int(r.busyCode), "lock %s %s; 'peerlock who' says by whom", shown(r.name), state)
}
