package migrating

import (
	"context"
	"time"

	"github.com/bsm/redislock"
)

// redislockLock locks with redislock. All calls share retry, so it must keep no state, as with redislock.LinearBackoff.
func redislockLock(client *redislock.Client, ttl time.Duration, retry redislock.RetryStrategy) oldLock {
	return func(ctx context.Context, name string, f func(context.Context, int64) error) error {
		lock, err := client.Obtain(ctx, name, ttl, &redislock.Options{RetryStrategy: retry})
		if err != nil {
			return err
		}
		defer func() { _ = lock.Release(context.WithoutCancel(ctx)) }() // If this fails, the key expires.
		renew := func(ctx context.Context) error { return lock.Refresh(ctx, ttl, nil) }
		return whileRenewed(ctx, ttl, renew, func(ctx context.Context) error { return f(ctx, 0) })
	}
}
