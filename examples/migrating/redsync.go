package migrating

import (
	"context"
	"time"

	"github.com/go-redsync/redsync/v4"
)

// redsyncLock locks with redsync. The options must not include WithSetNXOnExtend, which hides a loss.
func redsyncLock(client *redsync.Redsync, ttl time.Duration, options ...redsync.Option) oldLock {
	options = append([]redsync.Option{redsync.WithExpiry(ttl)}, options...)
	return func(ctx context.Context, name string, f func(context.Context, int64) error) error {
		m := client.NewMutex(name, options...)
		if err := m.LockContext(ctx); err != nil {
			return err
		}
		defer func() { _, _ = m.UnlockContext(context.WithoutCancel(ctx)) }() // If this fails, the key expires.
		renew := func(ctx context.Context) error {
			_, err := m.ExtendContext(ctx)
			return err
		}
		return whileRenewed(ctx, ttl, renew, func(ctx context.Context) error { return f(ctx, 0) })
	}
}
