package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/core/clients"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/mutex"
)

// start makes a client's call at the node, and gives its result to the machine.
func (g *gateway) start(c *clients.Call) (cancel func()) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		h, err := acquire(ctx, g.node, c.Spec)
		g.step(func(m *clients.Machine) {
			if err != nil {
				m.Failed(c, err)
			} else {
				m.Granted(c, hold{h})
			}
		})
	}()
	return cancel
}

func acquire(ctx context.Context, node *mutex.Node, spec clients.Spec) (*mutex.Hold, error) {
	ctx = mutex.WithNote(ctx, spec.Note)
	if spec.MaxWait != wire.Never {
		ctx = mutex.WithMaxWait(ctx, spec.MaxWait)
	}
	switch {
	case spec.Shared:
		return node.RLock(ctx, spec.Name)
	case spec.Limit > 0:
		return node.Acquire(ctx, spec.Name, spec.Limit)
	case spec.Window > 0:
		return node.Once(ctx, spec.Name, spec.Window)
	}
	return node.Lock(ctx, spec.Name)
}

// A hold is a mutex.Hold as the machine sees it.
type hold struct{ *mutex.Hold }

var errClosing = fmt.Errorf("%w: the gateway is stopping", mutex.ErrLost)

func (h hold) Err() error {
	if errors.Is(context.Cause(h.Context()), mutex.ErrClosed) {
		return errClosing
	}
	return h.Hold.Err()
}

func (h hold) Unlock() { _ = h.Hold.Unlock() } // A client learns of a loss from its own clock, or from a renewal.

// defaultLease stands in for the cluster's lease while the node has not learned it.
const defaultLease = 2 * time.Second

// A cachedLease reads the cluster's lease at most once a second, since a node's Status costs more than a lock.
type cachedLease struct {
	node   *mutex.Node
	length time.Duration // length is zero until the node has been in a cluster.
	read   time.Time
}

func (l *cachedLease) get() time.Duration {
	if l.length == 0 || time.Since(l.read) > time.Second {
		l.length, l.read = cmp.Or(l.node.Status().Lease, l.length), time.Now()
	}
	return cmp.Or(l.length, defaultLease)
}
