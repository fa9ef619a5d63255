// Package recipes holds the code of docs/recipes.md, so that it is compiled and tested. It exports
// nothing: copy what you need.
package recipes

import (
	"context"
	"errors"
	"time"

	"github.com/peerlock/peerlock/mutex"
)

func bill(ctx context.Context, node *mutex.Node, customer string, charge func(context.Context) error) error {
	return node.Do(ctx, "customer/"+customer, func(ctx context.Context, _ *mutex.Hold) error {
		return charge(ctx) // This ctx ends if the hold is lost.
	})
}

func compactUnlessBusy(ctx context.Context, node *mutex.Node, compact func(context.Context) error) error {
	hold, err := node.TryLock(ctx, "compaction")
	if errors.Is(err, mutex.ErrLocked) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(compact(hold.Context()), hold.Unlock())
}

func readIndex(ctx context.Context, node *mutex.Node, read func(context.Context) error) error {
	hold, err := node.RLock(ctx, "index") // The writer calls Lock or Do with the same name.
	if err != nil {
		return err
	}
	return errors.Join(read(hold.Context()), hold.Unlock())
}

func transfer(ctx context.Context, node *mutex.Node, from, to string, move func(context.Context, int64) error) error {
	hold, err := node.LockAll(ctx, "account/"+from, "account/"+to)
	if err != nil {
		return err
	}
	return errors.Join(move(hold.Context(), hold.Fence()), hold.Unlock())
}

func export(ctx context.Context, node *mutex.Node, run func(context.Context) error) error {
	hold, err := node.Acquire(ctx, "exports", 4)
	if err != nil {
		return err
	}
	return errors.Join(run(hold.Context()), hold.Unlock())
}

func relayForEver(ctx context.Context, node *mutex.Node, relay func(context.Context) error) error {
	return node.Lead(ctx, "outbox", func(ctx context.Context, _ *mutex.Hold) error {
		return relay(ctx) // It must return when ctx ends.
	})
}

func consumeShards(ctx context.Context, node *mutex.Node, consume func(ctx context.Context, shard int) error) error {
	return node.Share(ctx, "orders", 64, func(ctx context.Context, shard int, _ *mutex.Hold) error {
		return consume(ctx, shard) // It must return when ctx ends.
	})
}

func onTheHour(ctx context.Context, node *mutex.Node, job func(context.Context) error) error {
	hold, err := node.Once(ctx, "hourly-report", 10*time.Minute)
	if errors.Is(err, mutex.ErrLocked) {
		return nil // Another replica has this tick.
	} else if err != nil {
		return err
	}
	return errors.Join(job(hold.Context()), hold.Unlock())
}

func callWhileCertain(hold *mutex.Hold, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(hold.Context(), hold.Remaining())
	defer cancel()
	return call(ctx)
}

func migrate(ctx context.Context, node *mutex.Node, step func(context.Context) (done bool, err error)) (err error) {
	for done := false; !done && err == nil; {
		err = node.Do(ctx, "table", func(ctx context.Context, hold *mutex.Hold) (err error) {
			for !done && err == nil && ctx.Err() == nil {
				hold.ExpireAfter(time.Minute) // A step that hangs for longer loses the lock.
				done, err = step(ctx)
				select {
				case <-hold.Wanted():
					return err // Let the waiter in, and queue again.
				default:
				}
			}
			return err
		})
	}
	return err
}
