package driver

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/core/locks"
)

// evictTimeout is how long an eviction waits for a member's answer.
const evictTimeout = 2 * time.Second

// answered is a locks.Observer that is closed when a query is done.
type answered chan struct{}

func (a answered) Changed() { close(a) }

// Inspect asks every member about a name, or about all names if it is empty. If ctx ends first, it returns the answers so far.
func (n *Node) Inspect(ctx context.Context, name string) (*locks.Report, error) {
	return n.Search(ctx, name, &locks.Query{})
}

// Search is Inspect with the options of a query. Only a member applies those options.
func (n *Node) Search(ctx context.Context, name string, query *locks.Query) (*locks.Report, error) {
	done := make(answered)
	query.Observer = done
	n.Enter()
	n.Locks.Inspect(query, name, locks.InspectTimeout)
	n.Exit()
	select {
	case <-done:
	case <-ctx.Done():
	case <-n.stopped:
	}
	n.Enter()
	report := n.Locks.EndQuery(query)
	n.Exit()
	switch {
	case !report.Alone:
		return report, nil
	case n.Closing():
		return nil, ErrClosed
	}
	return nil, n.NoQuorum()
}

// EvictAt makes each named member end the holds that match its target. It returns how many holds ended, and which members did
// not answer. The eviction goes on if ctx ends first.
func (m *Member) EvictAt(ctx context.Context, targets map[string]locks.Target) (holds int, silent []string, err error) {
	done := make(answered)
	eviction := &locks.Eviction{Observer: done, Targets: targets}
	m.Enter()
	m.Core.Locks.EvictAt(eviction, evictTimeout)
	m.Exit()
	select {
	case <-done:
		return eviction.Holds, eviction.Silent, nil
	case <-ctx.Done():
		return 0, nil, ctx.Err()
	case <-m.stopped:
		return 0, nil, ErrClosed
	}
}

// logEviction is called within a step. That is safe because the log is written asynchronously.
func (m *Member) logEviction(target locks.Target, holds int) {
	if holds > 0 || target.Guest == "" { // Every member is asked about a guest, and most have none of its holds.
		m.Noise.Write(zap.WarnLevel, "evicted by an operator", zap.Int("holds", holds), zap.String("lock", target.Name), zap.String("guest", target.Guest))
	}
}
