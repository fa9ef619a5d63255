package migrating

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-redsync/redsync/v4"

	"github.com/peerlock/peerlock/mutex"
)

func billBefore(ctx context.Context, locks *redsync.Redsync, charge func(context.Context) error) error {
	m := locks.NewMutex("billing", redsync.WithExpiry(time.Minute))
	if err := m.LockContext(ctx); err != nil { // It gives up after about 5 s.
		return err
	}
	err := charge(ctx) // It must finish within the minute.
	_, unlockErr := m.UnlockContext(ctx)
	return errors.Join(err, unlockErr)
}

func billAfter(ctx context.Context, node *mutex.Node, charge func(context.Context) error) error {
	err := node.Do(mutex.WithMaxWait(ctx, 5*time.Second), "billing", func(ctx context.Context, _ *mutex.Hold) error {
		return charge(ctx) // It may take any time. This ctx ends if the hold is lost.
	})
	if busy, ok := errors.AsType[*mutex.BusyError](err); ok {
		return fmt.Errorf("billing is running on %q: %w", busy.Holder.Node, mutex.ErrLocked)
	}
	return err
}
