package main

import (
	"context"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/peerlock/peerlock/mutex"
)

// A locker is a gocron.Locker. This file is all that the two need to work together: copy it.
type locker struct {
	node   *mutex.Node
	window time.Duration // Longer than the skew between the clocks, and shorter than the time between ticks.
}

// Lock succeeds on one replica for each tick. On the others gocron skips the run.
func (l locker) Lock(ctx context.Context, job string) (gocron.Lock, error) {
	hold, err := l.node.Once(ctx, "cron/"+job, l.window)
	if err != nil {
		return nil, err
	}
	return lock{hold}, nil
}

type lock struct{ hold *mutex.Hold }

// Unlock returns at once, but the name stays taken until the window has passed.
func (l lock) Unlock(context.Context) error { return l.hold.Unlock() }
