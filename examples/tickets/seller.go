package main

import (
	"context"
	"errors"
	"time"

	"github.com/peerlock/peerlock/examples/internal/replicas"
	"github.com/peerlock/peerlock/mutex"
)

var errSoldOut = errors.New("sold out")

// A seller is one of the three processes.
type seller struct {
	replicas.Member[report]
	ledger ledger
}

// run sells tickets until there are none left.
func (s seller) run(algorithm mutex.Algorithm, noLock bool) error {
	node, err := mutex.Start(mutex.Config{
		Name:      s.Name,
		Bind:      "127.0.0.1:0", // On any other address, set Secret too.
		Join:      s.Join,
		Expect:    len(sellers),
		Algorithm: algorithm,
	})
	if err != nil {
		return err
	}
	defer node.Close()
	s.Announce(node.Addr())

	ctx := context.Background()
	err = node.Ready(ctx) // Lock would also wait. This makes the sellers start together even with -no-lock.
	for err == nil || errors.Is(err, mutex.ErrLost) {
		if noLock {
			err = s.sell(ctx, 0)
			continue
		}
		err = node.Do(ctx, "tickets", func(ctx context.Context, hold *mutex.Hold) error {
			return s.sell(ctx, hold.Fence())
		})
	}
	if errors.Is(err, errSoldOut) {
		return nil
	}
	return err
}

// sell reads, waits and writes, which is safe only for one seller at a time.
func (s seller) sell(ctx context.Context, fence int64) error {
	ticket, err := s.ledger.next()
	if err != nil {
		return err
	}
	if ticket > stock {
		return errSoldOut
	}
	if ticket > stock/2 && s.ledger.chooseVictim() {
		s.Report(report{Ticket: ticket, Stuck: true})
		time.Sleep(time.Hour) // The kill comes here.
	}

	select {
	case <-time.After(paymentTime):
	case <-ctx.Done(): // The lock is lost, so the ticket may no longer be ours to sell.
		return context.Cause(ctx)
	}

	if err := s.ledger.record(ticket); err != nil {
		return err
	}
	s.Report(report{Ticket: ticket, Fence: fence})
	return nil
}
