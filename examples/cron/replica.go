package main

import (
	"context"
	"errors"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"

	"github.com/peerlock/peerlock/examples/internal/replicas"
	"github.com/peerlock/peerlock/mutex"
)

// serve runs one of the three replicas for a few ticks.
func serve(me replicas.Member[report], algorithm mutex.Algorithm) error {
	node, err := mutex.Start(mutex.Config{
		Name:      me.Name,
		Bind:      "127.0.0.1:0",
		Join:      me.Join,
		Expect:    len(lags),
		Algorithm: algorithm,
	})
	if err != nil {
		return err
	}
	defer node.Close()
	me.Announce(node.Addr())

	clock := slowClock{clockwork.NewRealClock(), lags[me.Name]}
	scheduler, err := newScheduler(node, clock, maxDelay)
	if err != nil {
		return err
	}
	defer func() { _ = scheduler.Shutdown() }()

	outcomes := make(chan error, ticks) // An outcome is nil if the job ran here, and otherwise says why it did not.
	_, err = scheduler.NewJob(
		gocron.CronJob(schedule, true),
		gocron.NewTask(func() { outcomes <- nil }),
		gocron.WithName("send-invoices"),
		gocron.WithEventListeners(gocron.AfterLockError(func(_ uuid.UUID, _ string, err error) { outcomes <- err })),
	)
	if err != nil {
		return err
	}
	if err := node.Ready(context.Background()); err != nil {
		return err
	}
	scheduler.Start()

	for range ticks {
		err := <-outcomes
		if err != nil && !errors.Is(err, mutex.ErrLocked) {
			return err
		}
		me.Report(report{Tick: clock.Now().Truncate(period), Ran: err == nil})
	}
	if err := scheduler.StopJobs(); err != nil {
		return err
	}
	me.Meet() // The replica with the slowest clock needs a quorum for its last tick, so no node may close before that.
	return nil
}

// A slowClock is behind the true time.
type slowClock struct {
	clockwork.Clock
	lag time.Duration
}

func (c slowClock) Now() time.Time { return c.Clock.Now().Add(-c.lag) }
