package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/format/input"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/shell/driver"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/mutex"
)

const (
	pollInterval    = 250 * time.Millisecond
	reportWaitAfter = time.Second // reportWaitAfter is how long run waits before it says that it is waiting.
	restartTimeout  = time.Minute // restartTimeout is how long a node has to come back, if there is no --timeout.
)

// acquire returns the guard of a hold under which the command may start.
func (r *runner) acquire(ctx context.Context) (*guard, error) {
	cfg, err := r.client.loadCredentials()
	if err != nil {
		return nil, err
	}
	if r.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.timeout)
		defer cancel()
	}
	addrs := input.List(r.client.addrs...)
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] }) // This spreads runs over the members.
	r.client.addrs = addrs
	// A guest would wait for ever for members that do not exist, so the client dials first. Its connection later
	// serves watchBlockers.
	if err := r.client.dialWith(ctx, cfg); err != nil {
		return nil, err
	}
	defer r.client.close()
	forRun := machine
	forRun.Purpose = wire.ForRun
	if r.guest, err = r.client.startGuest(cfg, forRun); err != nil {
		return nil, err
	}
	r.signals = r.guardian.CatchSignals()
	return r.await(ctx)
}

// A lockResult is the result of the guest's call for the lock.
type lockResult struct {
	hold *mutex.Hold
	err  error
}

// request asks for the lock after a pause, and sends the result.
func (r *runner) request(ctx context.Context, pause time.Duration, results chan<- lockResult) {
	background.Sleep(ctx, pause)
	hold, err := r.lock(ctx, r.guest)
	select {
	case results <- lockResult{hold, err}:
	case <-ctx.Done():
		_ = hold.Unlock()
	}
}

// await returns once the lock is held for long enough to start the command. It keeps waiting through a restart of the
// node.
func (r *runner) await(ctx context.Context) (_ *guard, err error) {
	// The timeout does not cancel the call at once. That could close the guest's connection, whose state timedOut reads.
	expired := ctx.Done()
	ctx, cancel := context.WithCancel(driver.WithOnceCall(context.WithoutCancel(ctx)))
	defer cancel()
	var hold *mutex.Hold
	defer func() {
		if err != nil {
			_ = hold.Unlock()
		}
	}()
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	c := hostMonitor{client: &r.client, guest: r.guest}
	results, blockers, told := make(chan lockResult), r.watchBlockers(ctx), false
	go r.request(ctx, 0, results)
	for {
		select {
		case result := <-results:
			c.refresh()
			switch hold = result.hold; {
			case result.err == nil:
			case errors.Is(result.err, mutex.ErrLocked):
				return nil, r.busy("is taken")
			case r.try || !c.answered || !c.allFailed():
				return nil, failf(exitUnavailable, "lock %s: %s", shown(r.name), r.withoutLockName(result.err))
			default: // The remaining members refuse the guest, but its own host may come back.
				go r.request(ctx, pollInterval, results)
			}
		case due := <-poll.C:
			if err := c.watch(time.Since(due), r.timeout > 0); err != nil {
				return nil, err
			}
		case holders := <-blockers:
			if r.enclosingHolds.count(holders) >= max(int(r.limit), 1) {
				return nil, failf(exitUsage, "deadlock: this command runs within a hold of %s, and locks are not reentrant; take it only once", shown(r.name))
			}
			if !told && hold == nil && r.clock.Now() >= reportWaitAfter {
				told = true
				go printError("waiting for lock %s%s", shown(r.name), describeBlockers(holders, c.why())) // A full pipe must not hold up the wait.
			}
		case <-expired:
			return nil, r.timedOut(&c)
		case signal := <-r.signals.C:
			if r.signals.Ends(signal) {
				return nil, exitWith(exitSignal + int(signal.(syscall.Signal)))
			}
		}

		g := &guard{name: r.name, hold: hold, guest: r.guest, report: r.client.guestReport, clock: r.clock}
		switch g.extend(); {
		case hold == nil:
		case g.validUntil > r.clock.Now()+grace(c.Lease):
			return g, nil
		case hold.Err() == nil:
		case r.try && r.once == 0: // The window of --once stays this call's, so nobody else would run the command.
			return nil, failf(exitUnavailable, "lock %s was lost before the command started: %s", shown(r.name), g.reason())
		default:
			_, hold = hold.Unlock(), nil
			go r.request(ctx, 0, results)
		}
	}
}

// watchBlockers reports the claims that block this run, after reportWaitAfter. If one of them may be a hold that
// encloses this process, it also asks at once, and repeats until every member has answered.
func (r *runner) watchBlockers(ctx context.Context) <-chan []mutex.Claim {
	blockers, node, nested := make(chan []mutex.Claim), r.client, r.enclosingHolds.mentions(r.name)
	query := func() (complete bool) {
		found, err := node.list(ctx, &admin.LocksRequest{Name: []byte(r.name), Hasty: true}) // A node serves few queries at once.
		select {
		case blockers <- slices.DeleteFunc(found.Claims, func(c mutex.Claim) bool { return !r.isBlockedBy(c) }):
		case <-ctx.Done():
		}
		return err == nil && len(found.Silent) == 0
	}
	if !r.try {
		go func() {
			if nested {
				query()
			}
			for background.Sleep(ctx, reportWaitAfter) {
				if query() || !nested {
					return
				}
			}
		}()
	}
	return blockers
}

// describeBlockers returns the end of the message that says that run is waiting.
func describeBlockers(holders []mutex.Claim, why string) string {
	switch {
	case why != "":
		return "; the node cannot grant: " + why
	case len(holders) == 0:
		return "; 'peerlock who' says who else is waiting"
	}
	first := holders[0]
	text := fmt.Sprintf(", %s by %s for %s", first.State, claimant(first), time.Since(first.Since).Round(time.Second))
	if first.Note != "" {
		text += " (" + first.Note + ")"
	}
	if len(holders) > 1 {
		text += fmt.Sprintf(", and by %d more", len(holders)-1)
	}
	return text
}

func (r *runner) timedOut(c *hostMonitor) error {
	c.refresh()
	if why := c.why(); why != "" {
		return failf(exitUnavailable, "no lock after %s, because the node cannot grant: %s", r.timeout, why)
	}
	if !c.Ready || !c.heard() {
		return failf(exitUnavailable, "no answer from %s after %s", r.client.addr, r.timeout)
	}
	return r.busy(fmt.Sprint("is still taken after ", r.timeout))
}
