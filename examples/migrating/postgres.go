package migrating

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// advisoryLock locks with PostgreSQL. The function key must map a name to the number that the service locks today.
//
// An advisory lock lasts as long as its session, so a ping stands for a renewal. The work ends if the server has not
// answered for nearly timeout. Keep that below the time after which the server drops a silent client.
func advisoryLock(url string, timeout time.Duration, key func(name string) int64) oldLock {
	return func(ctx context.Context, name string, f func(context.Context, int64) error) error {
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			return err
		}
		defer conn.Close(context.WithoutCancel(ctx)) // Close unlocks.
		if _, err := conn.Exec(ctx, "SELECT pg_advisory_lock($1)", key(name)); err != nil {
			return err
		}
		return whileRenewed(ctx, timeout, conn.Ping, func(ctx context.Context) error { return f(ctx, 0) })
	}
}
