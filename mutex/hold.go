package mutex

import (
	"context"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

var errNoHold = nodeError(fmt.Errorf("%w: the call that was to make this hold failed", ErrNotHeld))

// A Hold is one grant of a lock. It lasts until it is unlocked or lost, and needs no message to renew it. It is safe for
// concurrent use. A call that fails returns a nil Hold, which acts as one that has been unlocked, with a fence of 0.
type Hold struct {
	request locks.Request
	node    *Node
	values  context.Context // values is the context of the call that made the hold. Only its values are used.

	// The node's mutex guards the fields below.
	called, granted wire.Time // called and granted are when the wait began and ended.
	purpose         wire.Purpose
	seen            locks.State   // seen is the state that the request had at its last change.
	woken           chan struct{} // woken is closed when the wait ends. It is nil if the call did not wait.
	extra           *holdExtras
}

// holdExtras has the fields that a plain Lock and Unlock do not need. Keeping them apart makes a Hold one small
// allocation.
type holdExtras struct {
	ctx          context.Context
	cancels      []context.CancelCauseFunc
	cause        error // cause is why the hold's contexts have ended, or nil if they have not.
	lost         error
	failure      *failure // failure is set if an observer is told that the call failed.
	wanted       chan struct{}
	wantedClosed bool // wantedClosed says that the channel wanted has been closed.
	madeByDo     bool // madeByDo says that the hold's context carries the hold, for the detection of deadlocks.
}

func (h *Hold) extras() *holdExtras {
	if h.extra == nil {
		h.extra = new(holdExtras)
	}
	return h.extra
}

// Fence returns the hold's fencing token. It is positive, and above that of every earlier hold that conflicts with this
// one. It fits a SQL BIGINT, but not a JavaScript number.
//
// Send it with each write, and have the store refuse a fence below the highest it has seen. Nothing else stops a holder
// that was paused just after it checked Err.
func (h *Hold) Fence() int64 {
	if h == nil {
		return 0
	}
	return h.request.Fence()
}

// Err returns nil while the hold is valid, which means that no conflicting hold is valid anywhere. It reads the clock,
// so it is right even straight after a pause. Once the hold has ended, the error has a [LostError], or matches
// [ErrNotHeld] if the hold was unlocked first. It is then never nil again.
func (h *Hold) Err() error {
	if h == nil {
		return errNoHold
	}
	if h.certainFor() > 0 {
		return nil
	}
	h.node.d.Enter()
	state, lost := h.request.State(), h.lost()
	h.node.d.Exit()
	switch {
	case state == locks.Held:
		return nil
	case lost != nil:
		return lockError(h.request.Name(), lost)
	}
	return lockError(h.request.Name(), ErrNotHeld)
}

// Remaining returns how long the hold would stay valid if this node were cut off now. That is a safe timeout for a
// remote call. It returns 0 once the hold has ended. Nobody else is granted the name within that time, even if the hold
// is evicted or the node closes or dies, unless you call Unlock or ExpireAfter.
//
// A healthy node keeps renewing its lease. On a member, the result stays between about 75% and 87% of the lease. On a
// guest, it stays between 50% and 70%.
func (h *Hold) Remaining() time.Duration {
	if h == nil {
		return 0
	}
	// The answer comes from the lock machine, because an eviction waits only for the lease that the lock machine has seen.
	h.node.d.Enter()
	defer h.node.d.Exit()
	return max(h.node.d.Locks.Certain(&h.request)-h.node.d.Now(), 0)
}

// certainFor returns how long the hold is sure to stay valid, without taking the node's mutex. If the result is not
// positive, the hold may still be valid, and only the lock machine can tell.
func (h *Hold) certainFor() time.Duration {
	now := h.node.d.Now()
	return h.request.Certain(h.node.d.Standing()) - now
}

// Context returns a context that ends when the hold is lost or unlocked, or the node closes. Its [context.Cause] is
// then [ErrLost], [ErrNotHeld] or [ErrClosed]. If the node is cut off, the context ends a tenth of a lease before
// anyone else can be granted the name. It has the values of the context with which the lock was requested. After a
// loss, [Hold.Err] gives the reason.
func (h *Hold) Context() context.Context {
	if h == nil {
		ctx, cancel := context.WithCancelCause(context.Background())
		cancel(ErrNotHeld)
		return ctx
	}
	values := context.WithoutCancel(withoutMaxWait(h.values))
	h.node.d.Enter()
	defer h.node.d.Exit()
	x := h.extras()
	if x.ctx == nil {
		if x.madeByDo {
			values = context.WithValue(values, enclosingKey{h.node}, h)
		}
		var cancel context.CancelCauseFunc
		x.ctx, cancel = context.WithCancelCause(values)
		h.onEnd(cancel)
	}
	return x.ctx
}

// Wanted returns a channel that is closed once a caller on any node has had to wait for this hold. Long work can use it
// to yield the lock. The waiter may have given up since, even before this call.
//
// TryLock and Once do not wait, so they do not close the channel. Nor does an Acquire that finds a free slot. A writer
// waits first for the readers on its own node or host, and only then for those elsewhere.
func (h *Hold) Wanted() <-chan struct{} {
	if h == nil {
		return nil
	}
	h.node.d.Enter()
	defer h.node.d.Exit()
	x := h.extras()
	if x.wanted == nil {
		x.wanted = make(chan struct{})
		h.signalWanted()
	}
	return x.wanted
}

func (h *Hold) signalWanted() {
	if x := h.extra; x != nil && x.wanted != nil && !x.wantedClosed && h.request.Wanted() {
		x.wantedClosed = true
		close(x.wanted)
	}
}

// ExpireAfter ends the hold after d, so that a stuck holder cannot keep the name for ever. Each call replaces the
// previous limit, so calling it repeatedly makes a watchdog. An expired hold is lost. Its name is free at once, even in
// this process, without a call of Unlock.
func (h *Hold) ExpireAfter(d time.Duration) {
	if h == nil {
		return
	}
	n := h.node
	n.d.Enter()
	defer n.d.Exit()
	n.d.Locks.ExpireAt(&h.request, n.d.Time+min(d, wire.Never-n.d.Time))
}

// Unlock releases the hold, and never waits for the network. Its error matches [ErrLost] if the hold was lost first,
// and [ErrNotHeld] if it was already unlocked. Unlock a lost hold too, because until then it blocks the other
// goroutines of this process.
func (h *Hold) Unlock() error {
	if h == nil {
		return errNoHold
	}
	h.node.d.Enter()
	err := h.release()
	h.node.d.Exit()
	if err != nil {
		return lockError(h.request.Name(), err)
	}
	return nil
}

func (h *Hold) release() error {
	if h.node.d.Locks.Release(&h.request) == locks.Released {
		return ErrNotHeld
	}
	return h.lost()
}

func (h *Hold) lost() error {
	if h.extra == nil {
		return nil
	}
	return h.extra.lost
}

// onEnd arranges for cancel to be called when the hold ends or the node begins to close. If either has already
// happened, it calls cancel at once.
func (h *Hold) onEnd(cancel context.CancelCauseFunc) {
	switch x := h.extras(); {
	case x.cause != nil:
		cancel(x.cause)
	case h.seen != locks.Held:
		cancel(ErrNotHeld)
	default:
		x.cancels = append(x.cancels, cancel)
	}
}

func (h *Hold) cancel(cause error) {
	x := h.extras()
	if x.cause == nil {
		x.cause = cause
	}
	for _, cancel := range x.cancels {
		cancel(cause)
	}
	x.cancels = nil
}

// An observer is a Hold as the lock machine sees it. It is a separate type so that Changed is not a method of Hold.
type observer Hold

// Changed is called within a step of the lock machine. So the hold's context ends before any message gives the name
// away.
func (o *observer) Changed() {
	h := (*Hold)(o)
	was, is := h.seen, h.request.State()
	h.seen = is
	switch was {
	case is:
		if h.signalWanted(); h.request.Closing() {
			h.cancel(ErrClosed)
		}
	case locks.Waiting:
		if is == locks.Held {
			h.granted = h.node.d.Time
			h.node.notify(h, is)
		}
		if h.woken != nil {
			close(h.woken)
		}
	case locks.Held:
		h.ended(is)
		h.node.notify(h, is)
	}
}

func (h *Hold) ended(state locks.State) {
	if state != locks.Released {
		h.extras().lost = lostError(&h.request)
		h.cancel(ErrLost)
	} else if h.extra != nil {
		h.cancel(ErrNotHeld)
	}
}

func holdOf(r *locks.Request) *Hold { return (*Hold)(r.Observer.(*observer)) }
