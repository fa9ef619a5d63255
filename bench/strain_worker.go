//go:build unix

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/peerlock/peerlock/mutex"
)

// A Strain is what a process does beside its locking.
type Strain struct {
	PerCore  int      // PerCore is how many goroutines never rest on each core. If there are any, 200 others sleep and wake.
	Allocate bool     // Allocate has the busy goroutines make garbage too.
	Etcd     []string // Etcd, if set, has the servers at which the process keeps a session that lives for one lease.
}

// Losses counts what one process has lost since KeepHolds. A hold or session that is lost is taken again.
type Losses struct {
	Member, Guest, Sessions int
	Grants                  int // Grants counts the process's turns at a name that all processes pass around.
}

// An endurance is the state of a process between KeepHolds and Losses.
type endurance struct {
	member, guest, sessions, grants atomic.Int64
	garbage                         atomic.Pointer[[]byte]
}

// KeepHolds holds one name as a member, and one as a guest of the next member. It also takes turns at a shared name.
func (w *Worker) KeepHolds(Nothing, *Nothing) error {
	member, e := w.node().Node, &w.endurance
	host := w.setup.Addrs[(w.setup.Process+1)%len(w.setup.Addrs)]
	guest, err := mutex.Start(mutex.Config{Guest: true, Join: []string{host}, Secret: w.setup.Secret})
	if err != nil {
		return err
	}
	if err := keep(member, fmt.Sprint("member/", w.setup.Process), &e.member); err != nil {
		return err
	}
	if err := keep(guest, fmt.Sprint("guest/", w.setup.Process), &e.guest); err != nil {
		return err
	}
	go func() {
		for ; ; time.Sleep(20 * time.Millisecond) {
			if hold, err := member.Lock(context.Background(), "passed"); err == nil {
				e.grants.Add(1)
				_ = hold.Unlock() // The holds above count the losses.
			}
		}
	}()
	return nil
}

// keep locks a name, and locks it again each time that it is lost.
func keep(n *mutex.Node, name string, losses *atomic.Int64) error {
	hold, err := n.Lock(context.Background(), name)
	go func() {
		for err := err; err == nil; hold, err = n.Lock(context.Background(), name) {
			<-hold.Context().Done()
			losses.Add(1)
			fmt.Fprintln(os.Stderr, "bench:", hold.Unlock())
		}
	}()
	return err
}

// Strain begins the strain, which lasts until the process ends.
func (w *Worker) Strain(s Strain, _ *Nothing) error {
	if s.Etcd != nil {
		if err := w.endurance.keepSession(s.Etcd); err != nil {
			return err
		}
	}
	for range 200 * min(s.PerCore, 1) {
		go func() {
			for {
				time.Sleep(time.Millisecond + rand.N(100*time.Millisecond))
			}
		}()
	}
	for range s.PerCore * runtime.GOMAXPROCS(0) {
		go func() {
			for i := 0; ; i++ {
				if s.Allocate && i%2000 == 0 {
					w.endurance.garbage.Store(new(make([]byte, 4096)))
				}
			}
		}()
	}
	return nil
}

// keepSession opens an etcd session, and opens another each time that it ends.
func (e *endurance) keepSession(addrs []string) error {
	conn, err := connectEtcd(Setup{Addrs: addrs})
	if err != nil {
		return err
	}
	open := func() (*concurrency.Session, error) {
		return concurrency.NewSession(conn.(etcdConnection).client, concurrency.WithTTL(int(lease/time.Second)))
	}
	session, err := open()
	go func() {
		for err := err; err == nil; session, err = open() {
			<-session.Done()
			e.sessions.Add(1)
		}
	}()
	return err
}

// Losses reports the totals so far.
func (w *Worker) Losses(_ Nothing, lost *Losses) error {
	e := &w.endurance
	*lost = Losses{int(e.member.Load()), int(e.guest.Load()), int(e.sessions.Load()), int(e.grants.Load())}
	return nil
}
