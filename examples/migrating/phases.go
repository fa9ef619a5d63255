// Package migrating is the code of docs/migrating.md. It moves a live service to peerlock from redsync, redislock, etcd
// or PostgreSQL's advisory locks. It exports nothing: copy phases.go, renew.go and the file of your old lock.
package migrating

import (
	"context"
	"fmt"

	"github.com/peerlock/peerlock/mutex"
)

// An oldLock runs f under the lock that the service is leaving. The context of f ends if that lock is lost. The fence is
// zero if that lock has none.
type oldLock func(ctx context.Context, name string, f func(ctx context.Context, fence int64) error) error

// fences has the fence of each lock. A fence is zero if its lock is not held.
type fences struct{ old, peerlock int64 }

// A locker takes the locks of one phase of the move.
type locker struct {
	phase string // phase is "old", "both" or "new". It is set when the process starts.
	old   oldLock
	node  *mutex.Node
}

func (l locker) do(ctx context.Context, name string, work func(context.Context, fences) error) error {
	switch l.phase {
	case "old":
		return l.old(ctx, name, func(ctx context.Context, fence int64) error {
			return work(ctx, fences{old: fence})
		})
	case "both":
		return l.node.Do(ctx, name, func(ctx context.Context, hold *mutex.Hold) error {
			return l.old(ctx, name, func(ctx context.Context, fence int64) error {
				return work(ctx, fences{old: fence, peerlock: hold.Fence()}) // This ctx ends if either lock is lost.
			})
		})
	case "new":
		return l.node.Do(ctx, name, func(ctx context.Context, hold *mutex.Hold) error {
			return work(ctx, fences{peerlock: hold.Fence()})
		})
	}
	return fmt.Errorf("unknown phase %q: use old, both or new", l.phase)
}
