//go:build unix

package migrating

import (
	"hash/crc32"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bsm/redislock"
	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/stretchr/testify/require"
	etcd "go.etcd.io/etcd/client/v3"
)

// A client is one replica's connection to the old lock.
type client struct {
	lock   oldLock
	waits  func(name string) bool // waits reports whether a call of lock has had to wait for the name.
	remove func(name string)      // remove takes the name from its holder, at the server.
}

// A library connects a new client, whose locks have the given time to live.
type library func(t *testing.T, ttl time.Duration) client

// A backoff records that a client of Redis was refused.
type backoff struct{ refused atomic.Bool }

func (b *backoff) NextBackoff() time.Duration {
	b.refused.Store(true)
	return 10 * time.Millisecond
}

func (s redisServer) client(t *testing.T, lock oldLock, retry *backoff) client {
	return client{
		lock:   lock,
		waits:  func(string) bool { return retry.refused.Load() },
		remove: func(name string) { require.EqualValues(t, 1, s.connect(t).Del(t.Context(), name).Val()) },
	}
}

func (s redisServer) redsync(t *testing.T, ttl time.Duration) client {
	retry := new(backoff)
	delay := redsync.WithRetryDelayFunc(func(int) time.Duration { return retry.NextBackoff() })
	return s.client(t, redsyncLock(redsync.New(goredis.NewPool(s.connect(t))), ttl, delay, redsync.WithTries(3000)), retry)
}

func (s redisServer) redislock(t *testing.T, ttl time.Duration) client {
	retry := new(backoff)
	return s.client(t, redislockLock(redislock.New(s.connect(t)), ttl, retry), retry)
}

func (s etcdServer) concurrency(t *testing.T, ttl time.Duration) client {
	conn := s.connect(t)
	return client{
		lock: etcdLock(conn, int(ttl.Seconds())),
		waits: func(name string) bool {
			keys, err := conn.Get(t.Context(), name+"/", etcd.WithPrefix())
			require.NoError(t, err)
			return keys.Count > 1
		},
		remove: func(name string) {
			keys, err := conn.Delete(t.Context(), name+"/", etcd.WithPrefix())
			require.NoError(t, err)
			require.EqualValues(t, 1, keys.Deleted)
		},
	}
}

func (s postgresServer) advisory(t *testing.T, ttl time.Duration) client {
	conn := s.connect(t)
	key := func(name string) int64 { return int64(crc32.ChecksumIEEE([]byte(name))) }
	count := func(query, name string) int64 {
		rows, err := conn.Exec(t.Context(), query+" AND locktype = 'advisory' AND objid::bigint = $1", key(name))
		require.NoError(t, err)
		return rows.RowsAffected()
	}
	return client{
		lock:  advisoryLock(s.url(), ttl, key),
		waits: func(name string) bool { return count("SELECT FROM pg_locks WHERE NOT granted", name) > 0 },
		remove: func(name string) {
			require.EqualValues(t, 1, count("SELECT pg_terminate_backend(pid, 30000) FROM pg_locks WHERE granted", name))
		},
	}
}
