//go:build unix

package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"
)

func serveEtcd(s *servers) error {
	const members = 3
	addrs, err := freeAddrs(2 * members)
	if err != nil {
		return err
	}
	var cluster []string
	for i := range members {
		cluster = append(cluster, fmt.Sprintf("m%d=http://%s", i, addrs[members+i]))
	}
	for i := range members {
		client, peer := "http://"+addrs[i], "http://"+addrs[members+i]
		err := s.start(addrs[i], "--name", fmt.Sprint("m", i), "--log-level", "error",
			"--listen-client-urls", client, "--advertise-client-urls", client,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
			"--initial-cluster", strings.Join(cluster, ","))
		if err != nil {
			return err
		}
	}
	return nil
}

type etcdConnection struct{ client *etcd.Client }

// connectEtcd talks to the leader alone, which spares each request a hop, unless it is to fail over.
func connectEtcd(setup Setup) (connection, error) {
	leader, err := etcdLeader(setup.Addrs)
	if err != nil {
		return nil, err
	}
	if !setup.Failover {
		setup.Addrs = setup.Addrs[leader : leader+1]
	}
	client, err := etcd.New(etcd.Config{Endpoints: setup.Addrs, Logger: zap.NewNop()})
	return etcdConnection{client}, err
}

func etcdLeader(addrs []string) (leader int, err error) {
	client, err := etcd.New(etcd.Config{Endpoints: addrs, Logger: zap.NewNop()})
	if err != nil {
		return 0, err
	}
	defer client.Close()
	err = awaitServer(func(ctx context.Context) error {
		for leader = range addrs {
			status, err := client.Status(ctx, addrs[leader])
			if err != nil || status.Leader == status.Header.MemberId {
				return err
			}
		}
		return fmt.Errorf("none of %v leads", addrs)
	})
	return leader, err
}

// locker opens a session for each goroutine, since mutexes that share one do not exclude each other.
func (c etcdConnection) locker(_ context.Context, options Options) (locker, error) {
	var ttl []concurrency.SessionOption
	if options.Expiry > 0 {
		ttl = append(ttl, concurrency.WithTTL(int(options.Expiry/time.Second)))
	}
	session, err := concurrency.NewSession(c.client, ttl...)
	return &etcdLocker{session: session}, err
}

type etcdLocker struct {
	session *concurrency.Session
	mutex   *concurrency.Mutex
}

func (l *etcdLocker) lock(ctx context.Context, name string) (int64, error) {
	l.mutex = concurrency.NewMutex(l.session, name)
	return 0, l.mutex.Lock(ctx)
}

func (l *etcdLocker) unlock(ctx context.Context) error { return l.mutex.Unlock(ctx) }

func (l *etcdLocker) close() { _ = l.session.Close() }
