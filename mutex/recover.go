package mutex

import (
	"context"
	"fmt"

	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/membership"
)

// Recover forms the cluster again when members are gone for good, so that no quorum is left, and
// waits until this node can grant. That takes a little over a lease.
//
// By calling it you vouch that every node which this one cannot reach is dead and will stay so: if
// they are only cut off, both sides may grant the same name. [Status.Missing] names those that the
// cluster waits for. Recover refuses while any node within reach is working, or is alive but unheard.
//
// If ctx ends within that lease, nothing has changed on any node. After it, the recovery runs its course.
func (n *Node) Recover(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return nodeError(fmt.Errorf("cannot recover: %w", err))
	}
	err := ErrClosed
	n.stepViews(func(m *membership.Machine, now wire.Time) {
		if !n.isClosing() {
			err = m.Recover(now)
		}
	})
	if err != nil {
		return nodeError(fmt.Errorf("cannot recover: %w", err))
	}
	if err = n.Ready(ctx); err != nil {
		n.stepViews((*membership.Machine).CancelRecovery)
	}
	return err
}
