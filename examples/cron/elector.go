package main

import (
	"context"
	"sync"

	"github.com/peerlock/peerlock/mutex"
)

// An elector is a gocron.Elector, for gocron.WithDistributedElector. To use it, copy this file.
//
// The first replica at which a job is due becomes the leader. It runs every job until it resigns, closes its node,
// dies or is cut off. So an elector suits every kind of job, and jobs need no names.
//
// An elector does not remember what has run. A tick that falls while the leader changes may be run by neither
// leader, or by both. The new leader also keeps to its own schedule and its own count of runs.
type elector struct {
	node *mutex.Node
	name string // name is the lock that the leader holds. All replicas must use the same.

	mu   sync.Mutex
	hold *mutex.Hold // A nil Hold acts as one that has been unlocked.
}

// IsLeader returns nil if this replica is the leader. If there is no leader, it holds the election before it answers,
// so that a job which is due at the start is not skipped. The leader answers without sending a message.
func (e *elector) IsLeader(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	err := ctx.Err()
	if err == nil && e.hold.Err() != nil {
		_ = e.hold.Unlock() // A lost hold blocks this node until it is unlocked.
		e.hold, err = e.node.TryLock(ctx, e.name)
	}
	return err
}

// resign lets another replica become the leader. Call it after the scheduler has stopped, if the node stays open.
func (e *elector) resign() {
	e.mu.Lock()
	defer e.mu.Unlock()
	_ = e.hold.Unlock() // Unlock fails only if this replica is not the leader.
}
