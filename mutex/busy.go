package mutex

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/shell/driver"
)

type maxWaitKey struct{}

// WithMaxWait bounds the wait of each call that locks with the returned context. Unlike a deadline, it never ends the
// context, so it does not cancel the work under the hold. It replaces any bound that ctx has.
//
// A call that has waited for d fails with a [*BusyError], or with [ErrNoQuorum] if its node cannot grant. Either error
// matches [context.DeadlineExceeded]. The first also matches [ErrLocked], unless the call is TryLock or Once: those never
// queue, so they have only been waiting for the network. The bound includes the round trips that a free name takes.
//
// With zero or less, every call is a try, as [Node.TryLock] is. It is granted if it need not wait for another caller,
// however long the round trips take. Otherwise it fails at once with ErrLocked and a *BusyError. A reader is refused
// if a writer holds the name or asks for it. Acquire is refused if every slot is held or awaited. LockAll is refused if
// any of its names is taken, and then keeps none.
//
// The work under a hold does not inherit the bound. Calls wait as usual if they are made with [Hold.Context], or with the
// context that Do, Lead or Share gives its function. Apply WithMaxWait again to bound them.
//
// [Node.Lead] applies the bound each time that it waits for the lock, and returns the error if it does not get it. So with
// zero, it leads only if nobody else does. [Node.Share] ignores the bound, because a caller that has no part is not
// waiting for any one lock. Calls that take no lock, such as Ready and Leader, ignore it too.
func WithMaxWait(ctx context.Context, d time.Duration) context.Context {
	return context.WithValue(ctx, maxWaitKey{}, max(d, 0))
}

func maxWaitOf(ctx context.Context) (d time.Duration, bounded bool) {
	d, bounded = ctx.Value(maxWaitKey{}).(time.Duration)
	return d, bounded
}

// withoutMaxWait returns a context whose calls wait without a bound.
func withoutMaxWait(ctx context.Context) context.Context {
	if _, bounded := maxWaitOf(ctx); bounded {
		return context.WithValue(ctx, maxWaitKey{}, nil)
	}
	return ctx
}

// A BusyError says who was in the way of a call. Find it with [errors.As] in an error that matches [ErrLocked], or in that
// of a wait that reached its deadline or the bound of [WithMaxWait]. A node that cannot grant gives [ErrNoQuorum] instead.
//
// The holder may have changed by the time that the call returns. Show it to people, and never use it to decide who may act.
type BusyError struct {
	// Name is the name that the call could not get. For LockAll, it is the one that the call had come to.
	Name string
	// Holder is the oldest of the claims that kept the name taken. It is the zero Claim if that is unknown, as when the rival
	// was only asking for the name, has unlocked it since, or did not answer in time.
	Holder Claim
}

func (e *BusyError) Error() string {
	if e.Holder.Node == "" {
		return fmt.Sprintf("peerlock: lock %q is busy", e.Name)
	}
	return fmt.Sprintf("peerlock: lock %q is busy: %s by %q", e.Name, e.Holder.State, e.Holder.Node)
}

// A matchingError has a text of its own, and matches several errors.
type matchingError struct {
	text    string
	matches []error
}

func (e *matchingError) Error() string   { return e.text }
func (e *matchingError) Unwrap() []error { return e.matches }

// These errors say that the bound of WithMaxWait has passed.
var (
	errMaxWait     = &matchingError{"the maximum wait has passed", []error{context.DeadlineExceeded}}
	errStillLocked = &matchingError{"still locked after the maximum wait", []error{context.DeadlineExceeded, ErrLocked}}
)

// busy returns an error that has the given text, and matches cause and a BusyError. The obstacle may be nil.
func busy(text string, cause error, name string, obstacle *driver.Obstacle) error {
	details := &BusyError{Name: name}
	if obstacle != nil {
		details.Holder = claimOf(obstacle.Entry, time.Now().Add(-obstacle.Age))
	}
	return &matchingError{text, []error{cause, details}}
}

// refused returns the error of a try for name that was refused after the given time.
func (n *Node) refused(ctx context.Context, spec *locks.Spec, name string, took time.Duration) error {
	return busy(ErrLocked.Error(), ErrLocked, name, n.whoRefused(ctx, name, spec.Limit > 0, took))
}

// gaveUp returns the error of a call that still waited for name when ctx ended or its bound passed. The argument ready says
// whether the node could grant at that time.
func (n *Node) gaveUp(ctx context.Context, spec *locks.Spec, name string, ready bool, obstacle *driver.Obstacle) error {
	cause := ctx.Err()
	switch {
	case cause != nil:
	case ready && !spec.Try:
		cause = errStillLocked
	default: // For Once, ErrLocked would promise that another caller was granted the window.
		cause = errMaxWait
	}
	switch {
	case !ready:
		return fmt.Errorf("%w: %w", cause, n.d.NoQuorum())
	case !errors.Is(cause, context.DeadlineExceeded):
		return cause
	case obstacle == nil || obstacle.Name != name: // LockAll may have gone on to another name.
		return busy(cause.Error(), cause, name, nil)
	}
	return busy(cause.Error()+": "+describe(obstacle), cause, name, obstacle)
}
