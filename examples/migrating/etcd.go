package migrating

import (
	"context"
	"errors"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
)

// etcdLock locks with etcd. The fence is the revision at which the lock was granted.
func etcdLock(client *etcd.Client, ttlSeconds int) oldLock {
	return func(ctx context.Context, name string, f func(context.Context, int64) error) error {
		// NewSession would grant the lease too, but would wait for an unreachable server after ctx has ended.
		lease, err := client.Grant(ctx, int64(ttlSeconds))
		if err != nil {
			return err
		}
		// Each call has its own session, because mutexes that share one do not exclude each other.
		session, err := concurrency.NewSession(client, concurrency.WithLease(lease.ID), concurrency.WithTTL(ttlSeconds))
		if err != nil {
			return err
		}
		defer session.Close() // Close unlocks. If it fails, the lease expires.
		m := concurrency.NewMutex(session, name)
		if err := m.Lock(ctx); err != nil {
			return err
		}

		// The session renews its lease too, but Session.Done may close only after another caller has the lock.
		renew := func(ctx context.Context) error {
			if _, err := client.KeepAliveOnce(ctx, lease.ID); err != nil {
				return err
			}
			owner, err := client.Txn(ctx).If(m.IsOwner()).Commit()
			if err == nil && !owner.Succeeded {
				return errors.New("its key was deleted")
			}
			return err
		}
		ttl := time.Duration(ttlSeconds) * time.Second
		return whileRenewed(ctx, ttl, renew, func(ctx context.Context) error { return f(ctx, m.Header().Revision) })
	}
}
