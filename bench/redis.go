//go:build unix

package main

import (
	"context"
	"math"

	"github.com/go-redsync/redsync/v4"
	redsyncredis "github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// serveRedis starts n independent servers that keep nothing on disk.
func serveRedis(n int) func(*servers) error {
	return func(s *servers) error {
		addrs, err := freeAddrs(n)
		if err != nil {
			return err
		}
		for _, addr := range addrs {
			if err := s.start(addr, "--bind", "127.0.0.1", "--port", port(addr), "--save", "", "--appendonly", "no"); err != nil {
				return err
			}
		}
		return nil
	}
}

type redisConnection struct{ sync *redsync.Redsync }

func connectRedis(setup Setup) (connection, error) {
	logging.Disable() // It reports each dial to a server that is still starting.
	var pools []redsyncredis.Pool
	for _, addr := range setup.Addrs {
		client := redis.NewClient(&redis.Options{Addr: addr, PoolSize: 64})
		if err := awaitServer(func(ctx context.Context) error { return client.Ping(ctx).Err() }); err != nil {
			return nil, err
		}
		pools = append(pools, goredis.NewPool(client))
	}
	return redisConnection{redsync.New(pools...)}, nil
}

func (c redisConnection) locker(_ context.Context, options Options) (locker, error) {
	l := &redisLocker{sync: c.sync, options: []redsync.Option{redsync.WithTries(math.MaxInt32)}}
	if options.Retry > 0 {
		l.options = append(l.options, redsync.WithRetryDelay(options.Retry))
	}
	if options.Expiry > 0 {
		l.options = append(l.options, redsync.WithExpiry(options.Expiry))
	}
	return l, nil
}

type redisLocker struct {
	sync    *redsync.Redsync
	options []redsync.Option
	mutex   *redsync.Mutex
}

func (l *redisLocker) lock(ctx context.Context, name string) (int64, error) {
	l.mutex = l.sync.NewMutex(name, l.options...)
	return 0, l.mutex.LockContext(ctx)
}

func (l *redisLocker) unlock(ctx context.Context) error {
	// Redlock reports an error for each server that it never won, even when a majority let go.
	if released, err := l.mutex.UnlockContext(ctx); !released {
		return err
	}
	return nil
}

func (l *redisLocker) close() {}
