//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/mutex"
)

// A node is a Worker's connection to peerlock.
type node struct {
	*mutex.Node
	tap  *tap
	many []*mutex.Hold // From HoldMany.
}

// founders is how many nodes form a cluster. The rest join it.
const founders = 3

func nodeName(process int) string { return fmt.Sprintf("n%02d", process) }

// startNode sets a secret, and leaves at its default every tunable that setup does not name.
func startNode(setup Setup) (connection, error) {
	config := mutex.Config{
		Name:   nodeName(setup.Process),
		Bind:   setup.Addrs[setup.Process],
		Join:   setup.Addrs[:founders],
		Secret: setup.Secret,
		Lease:  setup.Lease,

		AllowGuests: setup.Hosting,
	}
	if setup.DataDirs != "" {
		config.DataDir = filepath.Join(setup.DataDirs, config.Name)
	}
	if setup.Process < founders {
		config.Expect = founders
	}
	if setup.System == ringKey {
		config.Algorithm = mutex.TokenRing
	}
	if setup.Guest {
		config = mutex.Config{Guest: true, Join: []string{config.Bind}, Secret: setup.Secret}
	}
	n := &node{tap: new(tap)}
	if setup.Tapped {
		system.Attach(&config, system.Machine{Network: n.tap})
	}
	var err error
	if n.Node, err = mutex.Start(config); err == nil && setup.Observed {
		n.Observe(func(context.Context, mutex.Event) {})
	}
	return n, err
}

func (n *node) locker(context.Context, Options) (locker, error) {
	return &nodeLocker{node: n.Node}, nil
}

type nodeLocker struct {
	node *mutex.Node
	hold *mutex.Hold
}

func (l *nodeLocker) lock(ctx context.Context, name string) (fence int64, err error) {
	if l.hold, err = l.node.Lock(ctx, name); err != nil {
		return 0, err
	}
	return l.hold.Fence(), nil
}

func (l *nodeLocker) unlock(context.Context) error { return l.hold.Unlock() }

func (l *nodeLocker) close() {}

// The Worker's methods below are for peerlock alone.

func (w *Worker) node() *node { return w.conn.(*node) }

func (w *Worker) settleWithin() time.Duration { return 36*time.Second + 2*w.setup.lease() }

// AwaitView waits until the node's view has so many members.
func (w *Worker) AwaitView(members int, _ *Nothing) error {
	for began := time.Now(); len(w.node().Members()) != members; time.Sleep(2 * time.Millisecond) {
		if time.Since(began) > w.settleWithin() {
			return fmt.Errorf("the view has %d members after %v, and not %d", len(w.node().Members()), w.settleWithin(), members)
		}
	}
	return nil
}

// Settle waits until the node's view has so many members and it has locked a new name, and tells when.
func (w *Worker) Settle(members int, at *time.Time) error {
	ctx, cancel := context.WithTimeout(context.Background(), w.settleWithin())
	defer cancel()
	if err := w.AwaitView(members, nil); err != nil {
		return err
	}
	hold, err := w.node().Lock(ctx, fmt.Sprint("settle/", w.setup.Process, "/", time.Now().UnixNano()))
	if err != nil {
		return err
	}
	*at = time.Now()
	return hold.Unlock()
}

// Lost reports whether the hold from Hold has been lost.
func (w *Worker) Lost(_ Nothing, lost *bool) error {
	*lost = w.holder.(*nodeLocker).hold.Err() != nil
	return nil
}

// Cut cuts the node off, or joins it again.
func (w *Worker) Cut(cut bool, _ *Nothing) error {
	w.node().tap.cut.Store(cut)
	return nil
}

// Delay holds back all that the node sends from now on, for so long.
func (w *Worker) Delay(d time.Duration, _ *Nothing) error {
	w.node().tap.delay.Store(int64(d))
	return nil
}

// Close leaves the cluster.
func (w *Worker) Close(Nothing, *Nothing) error { return w.node().Close() }

// Cached locks and unlocks one name so many times, with nothing else in the loop, and tells how long it took.
func (w *Worker) Cached(times int, took *time.Duration) error {
	n, ctx, start := w.node().Node, context.Background(), time.Now()
	for range times {
		hold, err := n.Lock(ctx, "cached")
		if err != nil {
			return err
		}
		if err := hold.Unlock(); err != nil {
			return err
		}
	}
	*took = time.Since(start)
	return nil
}

func manyName(i int) string { return "many/" + strconv.Itoa(i) }

// HoldMany locks so many names and keeps them.
func (w *Worker) HoldMany(count int, _ *Nothing) error {
	const goroutines = 32
	n := w.node()
	n.many = make([]*mutex.Hold, count)
	_, err := each(goroutines, func(first int) (_ Nothing, err error) {
		for i := first; i < count && err == nil; i += goroutines {
			n.many[i], err = n.Lock(context.Background(), manyName(i))
		}
		return Nothing{}, err
	})
	return err
}

// CheckMany fails if any hold from HoldMany has been lost.
func (w *Worker) CheckMany(Nothing, *Nothing) error {
	for i, hold := range w.node().many {
		if err := hold.Err(); err != nil {
			return fmt.Errorf("%s: %w", manyName(i), err)
		}
	}
	return nil
}

// TryMany tries a hundred of the names that another node has from HoldMany, and fails unless all are locked.
func (w *Worker) TryMany(count int, _ *Nothing) error {
	for i := 0; i < count; i += max(1, count/100) {
		switch _, err := w.node().TryLock(context.Background(), manyName(i)); {
		case err == nil:
			return fmt.Errorf("exclusion failed: %s was granted twice", manyName(i))
		case !errors.Is(err, mutex.ErrLocked):
			return err
		}
	}
	return nil
}
