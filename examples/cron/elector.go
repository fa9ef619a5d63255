package main

import (
	"context"
	"sync/atomic"

	"github.com/peerlock/peerlock/mutex"
)

// An elector is a gocron.Elector, for gocron.WithDistributedElector: one replica runs every job, until it goes. Unlike
// a locker it needs no window, but a tick that falls while the leader changes may be run by nobody, or by both.
type elector struct{ hold atomic.Pointer[mutex.Hold] }

// campaign runs until ctx ends or the node closes.
func (e *elector) campaign(ctx context.Context, node *mutex.Node) error {
	return node.Lead(ctx, "cron", func(ctx context.Context, hold *mutex.Hold) error {
		e.hold.Store(hold)
		<-ctx.Done()
		return nil
	})
}

// IsLeader sends no message. A nil Hold acts as one that has been unlocked.
func (e *elector) IsLeader(context.Context) error { return e.hold.Load().Err() }
