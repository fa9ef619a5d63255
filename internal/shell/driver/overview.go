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
	done := make(chan *locks.Overview, 1)
	m.Enter()
	m.Core.Locks.Overview(prefix, func(o *locks.Overview) { done <- o })
	m.Exit()
	select {
	case overview = <-done:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	case <-m.closing:
		return nil, nil, ErrClosed
	}
	reported := overview.Hearings
	overview.Hearings = nil
	for _, h := range slices.Concat(m.hearings(), reported) { // Of two hearings of one node, Add keeps the first.
		overview.Add("", h)
	}
	return overview, nil, nil
}

func (m *Member) hearings() (hearings []wire.Hearing) {
	v := &m.viewLoop
	v.reportMu <- struct{}{}
	defer func() { <-v.reportMu }()
	v.steps.Wait(func() { hearings = m.Core.Views.Hearings() })
	return hearings
}
