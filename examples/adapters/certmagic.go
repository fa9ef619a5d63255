// Package adapters makes a node the locker of certmagic and of tusd. It exports nothing: copy the file that you need.
package adapters

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/certmagic"

	"github.com/peerlock/peerlock/mutex"
)

// A certStorage is a certmagic.Storage that keeps its data in another, such as a shared volume, and locks with a node.
// Give certmagic a pointer to it.
type certStorage struct {
	certmagic.Storage
	node *mutex.Node

	// locks has a *certLock for each name in use. Certmagic unlocks by name, so a name has one caller at a time, even
	// while that caller is replacing a lost hold.
	locks sync.Map
}

var (
	_ certmagic.TryLocker        = (*certStorage)(nil)
	_ certmagic.LockLeaseRenewer = (*certStorage)(nil)
)

const certPrefix = "certmagic/"

// A certLock is one caller's use of a name.
type certLock struct {
	hold     atomic.Pointer[mutex.Hold] // A nil Hold acts as one that has been unlocked.
	unlocked chan struct{}              // unlocked is closed when the next caller may use the name.
}

// Lock waits for the name.
func (s *certStorage) Lock(ctx context.Context, name string) error {
	lock := &certLock{unlocked: make(chan struct{})}
	for {
		other, inUse := s.locks.LoadOrStore(name, lock)
		if !inUse {
			return s.take(ctx, name, lock)
		}
		select {
		case <-other.(*certLock).unlocked:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// TryLock takes the name if it is free. Certmagic uses it to skip an update of renewal information that another server
// is making.
func (s *certStorage) TryLock(ctx context.Context, name string) (bool, error) {
	lock := &certLock{unlocked: make(chan struct{})}
	if _, inUse := s.locks.LoadOrStore(name, lock); inUse {
		return false, nil
	}
	err := s.take(mutex.WithMaxWait(ctx, 0), name, lock)
	if errors.Is(err, mutex.ErrLocked) {
		return false, nil
	}
	return err == nil, err
}

// take gets the first hold of a lock, or gives the name up.
func (s *certStorage) take(ctx context.Context, name string, lock *certLock) error {
	hold, err := s.node.Lock(ctx, certPrefix+name)
	if err != nil {
		return errors.Join(err, s.Unlock(ctx, name))
	}
	lock.hold.Store(hold)
	return nil
}

// RenewLockLease waits for the name again if its hold was lost. A hold has no time to live, so the duration is ignored.
//
// Certmagic keeps a lock while it retries an order, for up to 30 days. Before each attempt it calls RenewLockLease, and
// then looks whether another server has got the certificate. It cannot be told of a loss during an attempt, and may then
// order a certificate twice.
func (s *certStorage) RenewLockLease(ctx context.Context, name string, _ time.Duration) error {
	value, ok := s.locks.Load(name)
	if !ok {
		return fmt.Errorf("renew %q: %w", name, mutex.ErrNotHeld)
	}
	lock := value.(*certLock)
	if lock.hold.Load().Err() == nil {
		return nil
	}
	_ = lock.hold.Load().Unlock() // A lost hold blocks this node's callers until it is unlocked.
	hold, err := s.node.Lock(ctx, certPrefix+name)
	lock.hold.Store(hold)
	return err
}

// Unlock frees the name. It succeeds even if the hold was lost, because certmagic takes an error to mean that the name
// is still locked. The node logs the loss.
func (s *certStorage) Unlock(_ context.Context, name string) error {
	value, ok := s.locks.LoadAndDelete(name)
	if !ok {
		return fmt.Errorf("unlock %q: %w", name, mutex.ErrNotHeld)
	}
	lock := value.(*certLock)
	_ = lock.hold.Load().Unlock()
	close(lock.unlocked)
	return nil
}
