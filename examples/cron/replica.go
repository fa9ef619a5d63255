package main

import (
	"context"
	"errors"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"

	"github.com/peerlock/peerlock/examples/internal/crew"
	"github.com/peerlock/peerlock/mutex"
)

// serve is one of the three processes. It runs its scheduler for a few ticks.
func serve(me crew.Member[report], algorithm mutex.Algorithm) error {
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
	scheduler, err := gocron.NewScheduler(gocron.WithDistributedLocker(locker{node, window}), gocron.WithClock(clock))
	if err != nil {
		return err
	}
	defer func() { _ = scheduler.Shutdown() }()

	outcomes := make(chan error, ticks) // Nil for a run, and otherwise why there was none.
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
	me.Meet() // A node that closes takes its window with it, so wait for the slowest clock.
	return nil
}

// A slowClock is behind the true time.
type slowClock struct {
	clockwork.Clock
	lag time.Duration
}

func (c slowClock) Now() time.Time { return c.Clock.Now().Add(-c.lag) }
