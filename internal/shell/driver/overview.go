package driver

import (
	"context"
	"slices"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// Overview asks every member for a summary of the names with a prefix. The hearings of the result begin with this member's
// own. The status is nil, because the caller can read this member's.
func (m *Member) Overview(ctx context.Context, prefix string) (overview *locks.Overview, status []byte, err error) {
	if overview, err = m.overviewBy(ctx, m.Core.Locks, prefix); err != nil {
		return nil, nil, err
	}
	reported := overview.Hearings
	overview.Hearings = nil
	for _, h := range slices.Concat(m.hearings(), reported) { // Of two hearings of one node, Add keeps the first.
		overview.Add("", h)
	}
	return overview, nil, nil
}

// overviewBy has the node's lock machine ask the members of its view for their summaries.
func (n *Node) overviewBy(ctx context.Context, machine *locks.Machine, prefix string) (*locks.Overview, error) {
	done := make(chan *locks.Overview, 1)
	n.Enter()
	machine.Overview(prefix, func(o *locks.Overview) { done <- o })
	n.Exit()
	select {
	case overview := <-done:
		return overview, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-n.closing:
		return nil, ErrClosed
	}
}

func (m *Member) hearings() (hearings []wire.Hearing) {
	v := &m.viewLoop
	v.reportMu <- struct{}{}
	defer func() { <-v.reportMu }()
	v.steps.Wait(func() { hearings = m.Core.Views.Hearings() })
	return hearings
}
