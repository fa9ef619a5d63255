package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-co-op/gocron/v2"
)

// A locker is the gocron.Locker of one job of a scheduler.
type locker struct {
	*scheduler
	job gocron.Job // job is set while the scheduler's mutex is held.
}

var errNoTick = errors.New("no tick is due, because an earlier run from the queue has taken the latest one")

// Lock succeeds on one replica for each tick. On the others it fails with mutex.ErrLocked, and gocron skips the run.
// The tick is also skipped if an earlier run of the job has not finished, on any replica.
func (l *locker) Lock(ctx context.Context, name string) (gocron.Lock, error) {
	now := l.clock.Now().Round(0) // Round drops the monotonic reading, since the replicas compare wall clocks.
	tick, err := l.dueTick(now)
	if err != nil {
		return nil, fmt.Errorf("job %q: %w", name, err)
	}
	if late := now.Sub(tick); late > l.maxDelay {
		return nil, fmt.Errorf("job %q is %v late, so the cluster may have forgotten its tick: raise maxDelay from %v", name, late, l.maxDelay)
	}

	// A timer may fire a little early, and a run may leave the queue just before a tick. Neither starts the job early.
	if early := tick.Sub(now); early > 0 {
		select {
		case <-l.clock.After(early):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}

	// The window must last until the slowest clock has reached the tick, and the tick has then waited in a queue.
	window := 2 * l.maxDelay
	if s, ok := l.job.Schedule().(gocron.DurationJobSchedule); ok {
		// Each replica fires once in each period, at an offset of its own. So the period stands for the tick.
		tick, window = tick.Truncate(s.Duration), window+s.Duration
	}
	once, err := l.node.Once(ctx, "cron-tick/"+name+"/"+tick.UTC().Format(time.RFC3339Nano), window)
	if err != nil {
		return nil, err
	}
	_ = once.Unlock() // The window outlasts the hold, so it does not matter if the hold was lost.

	running, err := l.node.TryLock(ctx, "cron/"+name)
	if err != nil {
		return nil, err
	}
	return unlocker(running.Unlock), nil
}

// dueTick returns the latest tick of the job that is due, or nearly due. Gocron lists a tick among the next runs of a
// job until some run of that job has asked for its lock. So if several ticks have waited in the queue, the first run
// takes the latest of them, and the other runs find none.
func (l *locker) dueTick(now time.Time) (time.Time, error) {
	l.adding.Lock()
	job := l.job
	l.adding.Unlock()

	var ticks []time.Time
	for n := 2; ; n *= 2 {
		var err error
		if ticks, err = job.NextRuns(n); err != nil {
			return time.Time{}, err
		}
		if len(ticks) < n || ticks[n-1].After(now) {
			break
		}
	}
	// A timer may fire a little before the wall clock has reached its tick.
	early := time.Second
	if len(ticks) > 1 {
		early = min(early, ticks[1].Sub(ticks[0])/10)
	}
	for i := len(ticks) - 1; i >= 0; i-- {
		if ticks[i].Sub(now) <= early {
			return ticks[i], nil
		}
	}
	return time.Time{}, errNoTick
}

// An unlocker is a gocron.Lock.
type unlocker func() error

// Unlock lets the job's next tick run.
func (unlock unlocker) Unlock(context.Context) error { return unlock() }
