package mutex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/peerlock/peerlock/internal/core/locks"
)

var errNoFunction = errors.New("the function is nil: give one to run")

// A nestKey finds, in a context, the hold of the innermost Do on a node.
type nestKey struct{ node *Node }

// Do locks name, calls f, and unlocks, even if f panics. The context of f ends when ctx or the hold's
// does. Do returns the error of Lock or of f; if the hold was lost meanwhile, it also matches [ErrLost].
//
// The context of f carries the hold, and a wait with that context is taken to keep the hold from
// ending. If such waits form a cycle, on one node or across several, one of them fails within a
// second with [ErrDeadlock], which spells the cycle out; waiting for a name that the context holds
// fails at once. So give another context to a goroutine that f does not wait for. Cycles through
// holds that Do did not make, channels or other clusters are not seen, nor those in which a reader
// waits only behind a waiting writer.
func (n *Node) Do(ctx context.Context, name string, f func(context.Context, *Hold) error) error {
	_, err := n.do(ctx, name, f)
	return err
}

// do also reports whether its own hold was lost, which the error cannot: f may return any.
func (n *Node) do(ctx context.Context, name string, f func(context.Context, *Hold) error) (lost bool, err error) {
	if f == nil {
		return false, lockError(name, errNoFunction)
	}
	h, err := n.Lock(ctx, name)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, nestKey{n}, h))
	n.d.Enter()
	h.extras().nest = true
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

// Lead campaigns for name, and calls f as Do does whenever this node leads. If the hold is lost,
// Lead cancels the context of f, waits for f to return, and campaigns again.
//
// If f returns while it still leads, the node resigns and Lead returns the error of f. When ctx ends
// or the node closes, Lead waits for f and returns an error that matches ctx.Err() or [ErrClosed].
func (n *Node) Lead(ctx context.Context, name string, f func(context.Context, *Hold) error) error {
	for {
		lost, err := n.do(ctx, name, f)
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

// stopped returns why a campaign is over, or nil.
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
