package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/peerlock/peerlock/mutex"
)

// work starts what a billing service might do with locks. Each activity tries again after any error, and the page shows
// what came of it.
func work(ctx context.Context, node *mutex.Node, cfg mutex.Config) {
	if cfg.Guest {
		go repeat(ctx, time.Second, func() error {
			note := fmt.Sprintf("POST /pay, request %06x", rand.N(1<<24))
			return busy(mutex.WithNote(ctx, note), 5*time.Second, func(ctx context.Context) (*mutex.Hold, error) {
				return node.Lock(ctx, fmt.Sprint("invoice/", 1040+rand.N(3)))
			})
		})
		return
	}
	go repeat(ctx, time.Second, func() error { return node.Lead(mutex.WithNote(ctx, cfg.Bind), "scheduler", untilLost) })
	go repeat(ctx, time.Second, func() error {
		return node.Share(ctx, "partitions", 16, func(ctx context.Context, _ int, hold *mutex.Hold) error { return untilLost(ctx, hold) })
	})
	go repeat(ctx, 2*time.Second, func() error {
		return busy(mutex.WithNote(ctx, "reminder mails"), 6*time.Second, func(ctx context.Context) (*mutex.Hold, error) {
			return node.Once(ctx, "cron/reminders", 15*time.Second)
		})
	})
	go repeat(ctx, 8*time.Second, func() error {
		return busy(mutex.WithNote(ctx, fmt.Sprint("tenant ", 1+rand.N(40))), 12*time.Second, func(ctx context.Context) (*mutex.Hold, error) {
			return node.Acquire(ctx, "exports", 2)
		})
	})
	go repeat(ctx, 30*time.Second, func() error {
		return busy(mutex.WithNote(ctx, "month-end close"), 25*time.Second, func(ctx context.Context) (*mutex.Hold, error) {
			return node.Lock(ctx, "ledger")
		})
	})
}

// repeat calls f for ever, after a random pause of up to the given length each time.
func repeat(ctx context.Context, pause time.Duration, f func() error) {
	for sleep(ctx, rand.N(pause)) {
		_ = f()
	}
}

// busy takes a lock, and keeps it for a random time up to the given length.
func busy(ctx context.Context, length time.Duration, take func(context.Context) (*mutex.Hold, error)) error {
	hold, err := take(ctx)
	if err != nil {
		return err
	}
	sleep(hold.Context(), length/3+rand.N(length*2/3))
	return hold.Unlock()
}

func untilLost(ctx context.Context, _ *mutex.Hold) error {
	<-ctx.Done()
	return nil
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
