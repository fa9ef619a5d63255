package mutex

import (
	"context"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// Why a hold ended before it was unlocked.
var (
	errLapsed   = fmt.Errorf("%w: this node's lease ran out", ErrLost)
	errExpired  = fmt.Errorf("%w: it reached the limit set by ExpireAfter", ErrLost)
	errEvicted  = fmt.Errorf("%w: an operator evicted this node's holds", ErrLost)
	errOutstays = fmt.Errorf("%w: %w, and it was not unlocked within a lease", ErrLost, ErrClosed)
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
	asked wire.Time     // When the wait began.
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
	told    bool      // Wanted has been closed.
	limit   wire.Time // Zero if it has none.
	nest    bool      // Do made it.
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
	h.node.enter()
	state, lost := h.request.State(), h.lost()
	h.node.exit()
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
// time, and stays between about three quarters and seven eighths of the lease.
func (h *Hold) Remaining() time.Duration {
	if h == nil {
		return 0
	}
	// It goes by the standing that the lock machine has seen, which is the one that an eviction honours.
	h.node.enter()
	defer h.node.exit()
	return max(h.node.locks.Certain(&h.request)-h.node.now(), 0)
}

// certainFor takes no lock. A result that is not positive is a doubt, which only a step can settle.
func (h *Hold) certainFor() time.Duration {
	now := h.node.now()
	return h.request.Certain(h.node.standing.Load()) - now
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
	h.node.enter()
	defer h.node.exit()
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
// A TryLock or Once does not count, nor an Acquire that finds a free place.
func (h *Hold) Wanted() <-chan struct{} {
	if h == nil {
		return nil
	}
	h.node.enter()
	defer h.node.exit()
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
	n.enter()
	defer n.exit()
	h.extras().limit = max(n.stepTime+min(d, wire.Never-n.stepTime), 1)
	h.applyLimit()
}

// applyLimit ends the hold at its own limit or at that of Close, whichever comes first.
func (h *Hold) applyLimit() {
	at := h.node.closeBy
	if limit := h.extras().limit; limit != 0 {
		at = min(at, limit)
	}
	h.node.locks.ExpireAt(&h.request, at)
}

// Unlock releases the hold, and never waits for the network. Its error matches [ErrLost] if the hold
// was lost first, and [ErrNotHeld] if it was unlocked before. A lost hold must be unlocked too: until
// then it keeps out the other goroutines of this process.
func (h *Hold) Unlock() error {
	if h == nil {
		return errNoHold
	}
	h.node.enter()
	err := h.release()
	h.node.exit()
	if err != nil {
		return lockError(h.request.Name(), err)
	}
	return nil
}

func (h *Hold) release() error {
	if h.node.locks.Release(&h.request) == locks.Released {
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
		h.tellWanted()
	case locks.Waiting:
		if is == locks.Held {
			h.node.waits.add(h.node.stepTime - h.asked)
		}
		if h.woken != nil {
			if is == locks.Held {
				h.node.noteGrant(h.request.Name())
			}
			close(h.woken)
		}
	case locks.Held:
		h.ended(is)
	}
}

func (h *Hold) ended(state locks.State) {
	n := h.node
	n.holds.add(n.stepTime - h.request.Since())
	if state == locks.Released {
		if h.more != nil {
			h.cancel(ErrNotHeld)
		}
		return
	}
	why := errLapsed
	switch {
	case state == locks.Evicted:
		why = errEvicted
	case state == locks.Expired && n.stepTime >= n.closeBy:
		why = errOutstays
	case state == locks.Expired:
		why = errExpired
	}
	h.extras().lost = why
	h.cancel(ErrLost)
	if n.loss.count++; n.loss.count == 1 {
		n.loss.name, n.loss.why = h.request.Name(), why
	}
}
