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
	"github.com/peerlock/peerlock/internal/shell/driver"
	"github.com/peerlock/peerlock/mutex"
)

const (
	watchPace      = 250 * time.Millisecond
	quietWait      = time.Second // How long a wait goes unmentioned.
	restartTimeout = time.Minute // How long a node has to come back, unless --timeout says.
)

// acquire returns a hold under which the command may start.
func (r *runner) acquire(ctx context.Context) (*mutex.Hold, error) {
	cfg, err := r.client.credentials.load()
	if err != nil {
		return nil, err
	}
	if r.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.timeout)
		defer cancel()
	}
	addrs := input.List(r.client.addrs...)
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] }) // So that runs spread over the members.
	r.client.addrs = addrs
	// A guest would wait for ever for members that are not there. The connection then serves to look out.
	if err := r.client.dialWith(ctx, cfg); err != nil {
		return nil, err
	}
	defer r.client.close()
	if r.guest, err = r.client.startGuest(cfg, machine); err != nil {
		return nil, err
	}
	r.signals = r.guardian.CatchSignals()
	return r.await(ctx)
}

// A grant is the result of a call to the guest.
type grant struct {
	hold *mutex.Hold
	err  error
}

// ask asks for the lock, after a pause.
func (r *runner) ask(ctx context.Context, pause time.Duration, grants chan<- grant) {
	sleep(ctx, pause)
	var g grant
	switch ctx = mutex.WithNote(ctx, r.note); {
	case r.once > 0:
		g.hold, g.err = r.guest.Once(ctx, r.name, r.once)
	case r.try:
		g.hold, g.err = r.guest.TryLock(ctx, r.name)
	case r.shared:
		g.hold, g.err = r.guest.RLock(ctx, r.name)
	case r.limit > 0:
		g.hold, g.err = r.guest.Acquire(ctx, r.name, int(r.limit))
	default:
		g.hold, g.err = r.guest.Lock(ctx, r.name)
	}
	select {
	case grants <- g:
	case <-ctx.Done():
		_ = g.hold.Unlock()
	}
}

// await returns once the lock is held for long enough to start the command. It outlasts a restart of the node.
func (r *runner) await(ctx context.Context) (_ *mutex.Hold, err error) {
	// The call outlasts the timeout, since timedOut judges by a line that may end with the call.
	expired := ctx.Done()
	ctx, cancel := context.WithCancel(driver.WithOnceCall(context.WithoutCancel(ctx)))
	defer cancel()
	var hold *mutex.Hold
	defer func() {
		if err != nil {
			_ = hold.Unlock()
		}
	}()
	pace := time.NewTicker(watchPace)
	defer pace.Stop()
	c := contact{client: &r.client, guest: r.guest}
	grants, sightings, told := make(chan grant), r.lookOut(ctx), false
	go r.ask(ctx, 0, grants)
	for {
		select {
		case g := <-grants:
			c.look()
			switch hold = g.hold; {
			case g.err == nil:
			case errors.Is(g.err, mutex.ErrLocked):
				return nil, r.busy("is taken")
			case r.try || !c.served || !c.lost():
				return nil, failf(exitUnavailable, "lock %s: %s", shown(r.name), r.plain(g.err))
			default: // The members that are left turn it away, but its own may come back.
				go r.ask(ctx, watchPace, grants)
			}
		case <-pace.C:
			if err := c.watch(r.timeout > 0); err != nil {
				return nil, err
			}
		case holders := <-sightings:
			if r.nest.count(holders) >= max(int(r.limit), 1) {
				return nil, failf(exitUsage, "deadlock: this command runs within a hold of %s, and locks are not reentrant; take it only once", shown(r.name))
			}
			if !told && hold == nil && r.clock.Now() >= quietWait {
				told = true
				go say("waiting for lock %s%s", shown(r.name), hindrance(holders, c.why())) // A full pipe must not hold up the wait.
			}
		case <-expired:
			return nil, r.timedOut(&c)
		case signal := <-r.signals.C:
			if r.signals.Ends(signal) {
				return nil, exitWith(exitSignal + int(signal.(syscall.Signal)))
			}
		}

		r.certain = 0 // That of an earlier hold.
		switch r.extend(hold); {
		case hold == nil:
		case r.certain > r.clock.Now()+grace(c.Lease):
			return hold, nil
		case hold.Err() == nil:
		case r.try && r.once == 0: // The window of --once stays this call's, so nobody else would run the command.
			return nil, failf(exitUnavailable, "lock %s was lost before the command started: %s", shown(r.name), r.reason(hold))
		default:
			_, hold = hold.Unlock(), nil
			go r.ask(ctx, 0, grants)
		}
	}
}

// lookOut tells who is in the way, once the wait is worth a mention. If that may be a hold round
// this process, it looks at once, and goes on until every member has answered.
func (r *runner) lookOut(ctx context.Context) <-chan []mutex.Claim {
	sightings, node, nested := make(chan []mutex.Claim), r.client, r.nest.mentions(r.name)
	look := func() (whole bool) {
		found, err := node.list(ctx, &admin.LocksRequest{Name: []byte(r.name), Hasty: true}) // Many may wait, and the node has few seats.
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
	text := fmt.Sprintf(", %s by %s for %s", first.State, claimant(first), time.Since(first.Since).Round(time.Second))
	if first.Note != "" {
		text += " (" + first.Note + ")"
	}
	if len(holders) > 1 {
		text += fmt.Sprintf(", and by %d more", len(holders)-1)
	}
	return text
}

func (r *runner) timedOut(c *contact) error {
	c.look()
	if why := c.why(); why != "" {
		return failf(exitUnavailable, "no lock after %s, because the node cannot grant: %s", r.timeout, why)
	}
	if !c.Ready || !c.heard() {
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
