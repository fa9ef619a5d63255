//go:build unix

package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// lease is peerlock's default. When a holder is to be killed, every rival's expiry is set to match.
const lease = 2 * time.Second

// A contender is one way to lock.
type contender struct {
	key, title string
	program    string                            // Its server; peerlock has none.
	serve      func(*servers) error              // Starts the servers.
	connect    func(Setup) (connection, error)   // Runs in each client process.
	polls      bool                              // Its waiters retry on a timer, so two settings are raced.
	forks      bool                              // Its server has a process for each client, so no one signal freezes it.
	observed   bool                              // Each of its nodes has an observer that does nothing.
	leader     func(addrs []string) (int, error) // Nil if no server leads.
}

// The keys of peerlock's two algorithms.
const (
	ringKey = "ring"
	raKey   = "ra"
)

var systems = []contender{
	{key: ringKey, title: "token ring", connect: startNode},
	{key: raKey, title: "Ricart-Agrawala", connect: startNode},
	{key: "postgres", title: "PostgreSQL", program: "postgres", serve: servePostgres, connect: connectPostgres, forks: true},
	{key: "redis", title: "Redis", program: "redis-server", serve: serveRedis(1), connect: connectRedis, polls: true},
	{key: "redlock", title: "Redlock", program: "redis-server", serve: serveRedis(3), connect: connectRedis, polls: true},
	{key: "etcd", title: "etcd", program: "etcd", serve: serveEtcd, connect: connectEtcd, leader: etcdLeader},
}

// A connection is one process's access to a system.
type connection interface {
	locker(ctx context.Context, options Options) (locker, error)
}

// Options adjust a rival's client. The zero value leaves its defaults.
type Options struct {
	Retry  time.Duration // Between tries, if it polls.
	Expiry time.Duration // Of a dead holder's lock.
}

// A locker serves one goroutine, and holds one name at a time.
type locker interface {
	lock(ctx context.Context, name string) (fence int64, err error) // The fence is 0 if there is none.
	unlock(ctx context.Context) error
	close()
}

func (s contender) isRival() bool { return s.program != "" }

func (s contender) freezes() bool { return s.isRival() && !s.forks }

// find returns the path of the system's server. It does not resolve links, because Debian's redis-server links to a
// program whose behaviour depends on the name that it is run by.
func (s contender) find() (string, error) {
	if path, err := exec.LookPath(s.program); err == nil {
		return path, nil
	}
	// Debian keeps PostgreSQL's server off the PATH.
	if paths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + s.program); len(paths) > 0 {
		return slices.Max(paths), nil
	}
	return "", fmt.Errorf("%s is not on the PATH; docs/performance.md says how to install it", s.program)
}

// algorithms returns the chosen systems that are peerlock.
func (b *bench) algorithms() []contender {
	return slices.DeleteFunc(slices.Clone(b.systems), contender.isRival)
}
