package mutex

import (
	"context"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

var errNoHold = nodeError(fmt.Errorf("%w: the call that was to make this hold failed", ErrNotHeld))

// A Hold is one grant of a lock. It lasts until it is unlocked or lost, and costs no traffic
// meanwhile. It is safe for concurrent use. The nil Hold of a call that failed acts as one that
// has been unlocked, with a fence of 0.
type Hold struct {
	request locks.Request
	node    *Node
	values  context.Context // The context of the call that made it.

	// Under the node's mutex.
	seen  locks.State   // The request's state as of the last change.
	woken chan struct{} // Closed when the wait ends. Nil if nobody had to wait.
	more  *holdExtras
}

// holdExtras is what a plain Lock and Unlock do without, so that they allocate once and little.
type holdExtras struct {
	ctx     context.Context
	cancels []context.CancelCauseFunc
	cause   error // Why its contexts end, once they do.
	lost    error
	wanted  chan struct{}
	told    bool // Wanted has been closed.
	nest    bool // Do made it.
}

func (h *Hold) extras() *holdExtras {
	if h.more == nil {
		h.more = new(holdExtras)
	}
	return h.more
}

// Fence returns a positive number above that of every earlier grant which this one excludes. Send
// it with each write, and have the store refuse one that is below the highest it has seen: only
// that stops a holder which was paused just after it checked Err. It fits a SQL BIGINT, but not a
// JavaScript number.
func (h *Hold) Fence() int64 {
	if h == nil {
		return 0
	}
	return h.request.Fence()
}

// Err returns nil while the hold is certain: no conflicting hold is, anywhere. It reads the clock,
// so it is right even straight after a pause. Otherwise the error matches [ErrLost], or [ErrNotHeld]
// if the hold was unlocked first, and is never nil again.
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

// Remaining returns how much longer the hold is certain even if this node is cut off now, or 0 once
// it has ended. That is a safe timeout for a remote call. On a healthy node it is renewed all the
// time, and stays between about three quarters and seven eighths of the lease; on a guest, between
// a half and seven tenths.
func (h *Hold) Remaining() time.Duration {
	if h == nil {
		return 0
	}
	// It goes by the standing that the lock machine has seen, which is the one that an eviction honours.
	h.node.d.Enter()
	defer h.node.d.Exit()
	return max(h.node.d.Locks.Certain(&h.request)-h.node.d.Now(), 0)
}

// certainFor takes no lock. A result that is not positive is a doubt, which only a step can settle.
func (h *Hold) certainFor() time.Duration {
	now := h.node.d.Now()
	return h.request.Certain(h.node.d.Standing()) - now
}

// Context returns a context with the values of the one that the hold was asked for with. It ends on
// loss, Unlock or Close, and its [context.Cause] is then [ErrLost], [ErrNotHeld] or [ErrClosed]. When a
// node is cut off, that comes a tenth of a lease before anyone else can be granted the name.
func (h *Hold) Context() context.Context {
	if h == nil {
		ctx, cancel := context.WithCancelCause(context.Background())
		cancel(ErrNotHeld)
		return ctx
	}
	values := context.WithoutCancel(h.values)
	h.node.d.Enter()
	defer h.node.d.Exit()
	x := h.extras()
	if x.ctx == nil {
		if x.nest {
			values = context.WithValue(values, nestKey{h.node}, h)
		}
		var cancel context.CancelCauseFunc
		x.ctx, cancel = context.WithCancelCause(values)
		h.onEnd(cancel)
	}
	return x.ctx
}

// Wanted returns a channel that is closed once somebody, on any node, has had to wait for this
// hold, so that long work can make way. That waiter may have given up since, even before this call.
// A TryLock or Once does not count, nor an Acquire that finds a free place. A writer waits first
// for the readers on its own node or host, and only then for those elsewhere.
func (h *Hold) Wanted() <-chan struct{} {
	if h == nil {
		return nil
	}
	h.node.d.Enter()
	defer h.node.d.Exit()
	x := h.extras()
	if x.wanted == nil {
		x.wanted = make(chan struct{})
		h.tellWanted()
	}
	return x.wanted
}

func (h *Hold) tellWanted() {
	if x := h.more; x != nil && x.wanted != nil && !x.told && h.request.Wanted() {
		x.told = true
		close(x.wanted)
	}
}

// ExpireAfter ends the hold after d, so that a stuck holder cannot keep the name for ever. A later
// call replaces the limit, which makes a watchdog. The hold is then lost as any other is, but its
// name is free at once, for this process too, with no wait for Unlock.
func (h *Hold) ExpireAfter(d time.Duration) {
	if h == nil {
		return
	}
	n := h.node
	n.d.Enter()
	defer n.d.Exit()
	n.d.Locks.ExpireAt(&h.request, n.d.Time+min(d, wire.Never-n.d.Time))
}

// Unlock releases the hold, and never waits for the network. Its error matches [ErrLost] if the hold
// was lost first, and [ErrNotHeld] if it was unlocked before. A lost hold must be unlocked too: until
// then it keeps out the other goroutines of this process.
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
	if h.more == nil {
		return nil
	}
	return h.more.lost
}

// onEnd has cancel called when the hold ends or the node begins to close, or now if either has happened.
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

// An observer is a Hold as the lock machine sees it. The other name keeps Changed from users.
type observer Hold

// Changed runs inside a step, so a context has ended before any message can give the name away.
func (o *observer) Changed() {
	h := (*Hold)(o)
	was, is := h.seen, h.request.State()
	h.seen = is
	switch was {
	case is:
		if h.tellWanted(); h.request.Closing() {
			h.cancel(ErrClosed)
		}
	case locks.Waiting:
		if h.woken != nil {
			close(h.woken)
		}
	case locks.Held:
		h.ended(is)
	}
}

func (h *Hold) ended(state locks.State) {
	switch state {
	case locks.Released:
		if h.more != nil {
			h.cancel(ErrNotHeld)
		}
		return
	case locks.CloseTimedOut:
		h.extras().lost = fmt.Errorf("%w: %w, and %s", ErrLost, ErrClosed, state.Why())
	default:
		h.extras().lost = fmt.Errorf("%w: %s", ErrLost, state.Why())
	}
	h.cancel(ErrLost)
}

func holdOf(r *locks.Request) *Hold { return (*Hold)(r.Observer.(*observer)) }
