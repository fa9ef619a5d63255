package mutex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

var errNoFunction = errors.New("the function is nil: give one to run")

// An enclosingKey is the context key for the hold of the innermost call of Do on a node.
type enclosingKey struct{ node *Node }

// Do locks name, calls f, and unlocks, even if f panics. The context of f ends when ctx or the hold ends. Do returns
// the error of Lock or of f. If the hold was lost while f ran, the error also matches [ErrLost]. To limit
// the wait and not f, use [WithMaxWait] in place of a deadline.
//
// Do detects deadlocks. The context of f carries the hold, and a lock call with that context counts as a wait by the
// holder. If such waits form a cycle, on one node or across several, one of them fails within a second with
// [ErrDeadlock]. The error lists the cycle. A wait for a name that the context already holds fails at once. If f starts
// a goroutine and does not wait for it, give that goroutine another context.
//
// Do cannot see a cycle that runs through a channel, another cluster, or a hold that Do did not make. Nor can it see
// one in which a reader waits only for a waiting writer.
func (n *Node) Do(ctx context.Context, name string, f func(context.Context, *Hold) error) error {
	_, err := n.do(ctx, name, wire.ForLock, f)
	return err
}

// do is Do, but also reports whether its own hold was lost. The error cannot tell that, since f may return ErrLost for
// another hold.
func (n *Node) do(ctx context.Context, name string, purpose wire.Purpose, f func(context.Context, *Hold) error) (lost bool, err error) {
	if f == nil {
		return false, lockError(name, errNoFunction)
	}
	h, err := n.acquire(ctx, locks.Spec{Name: name, Purpose: purpose})
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithCancelCause(context.WithValue(withoutMaxWait(ctx), enclosingKey{n}, h))
	n.d.Enter()
	h.extras().madeByDo = true
	h.onEnd(cancel)
	n.d.Exit()

	defer func() {
		n.d.Enter()
		n.d.Locks.Release(&h.request)
		why := h.lost()
		n.d.Exit()
		if lost = why != nil; lost && err != nil {
			err = fmt.Errorf("%w: %w", lockError(name, why), err)
		} else if lost {
			err = lockError(name, why)
		}
	}()
	return false, f(ctx, h)
}

// Lead elects one leader among the nodes that call it with name. It waits for the lock, and then calls f as Do does. If
// the hold is lost, Lead cancels the context of f, waits for f to return, and waits for the lock again.
//
// If f returns while this node still leads, the node resigns and Lead returns the result of f. When ctx ends or the
// node closes, Lead waits for f and returns an error that matches ctx.Err() or [ErrClosed]. With [WithMaxWait], Lead also
// returns if the first wait for the lock, or one after a loss, reaches the bound.
func (n *Node) Lead(ctx context.Context, name string, f func(context.Context, *Hold) error) error {
	for {
		lost, err := n.do(ctx, name, wire.ForLead, f)
		switch stop := n.stopped(ctx); {
		case stop == nil && lost:
		case stop == nil || errors.Is(err, stop):
			return err
		case err == nil:
			return lockError(name, stop)
		default:
			return fmt.Errorf("%w: %w", lockError(name, stop), err)
		}
	}
}

// stopped returns ErrClosed if the node is closing, and otherwise ctx.Err().
func (n *Node) stopped(ctx context.Context) error {
	if n.d.Closing() {
		return ErrClosed
	}
	return ctx.Err()
}

func (n *Node) deadlock(r *locks.Request) error {
	cycle := r.Cycle()
	if len(cycle) == 1 {
		return fmt.Errorf("%w: this context already holds %q, and locks are not reentrant", ErrDeadlock, cycle[0].Keeps)
	}
	var steps []string
	for _, link := range cycle {
		steps = append(steps, fmt.Sprintf("%q holds %q and waits for %q", cmp.Or(link.Node, n.d.Name), link.Keeps, link.Wants))
	}
	return fmt.Errorf("%w: %s; take names in one order, or together with LockAll", ErrDeadlock, strings.Join(steps, ", "))
}
