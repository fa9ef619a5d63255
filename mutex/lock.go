package mutex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/shell/driver"
	"github.com/peerlock/peerlock/internal/wire"
)

// Lock waits until the caller is the only holder of name, among all goroutines of all nodes. A name is any string of 1
// to 1,024 bytes, and need not be created or deleted. Locks are not reentrant.
//
// The context limits the wait, not the hold. If it ends first, nothing stays held or queued, and the error matches
// ctx.Err(). After a deadline, the error has a [*BusyError], and usually names the holder, with its note and the age of its
// hold. If this node could not grant at all, the error matches [ErrNoQuorum] instead, as well as ctx.Err(), and says why.
// [WithMaxWait] limits the wait without ending the context.
func (n *Node) Lock(ctx context.Context, name string) (*Hold, error) {
	return n.acquire(ctx, locks.Spec{Name: name})
}

// TryLock is like Lock, but does not queue. Its error matches [ErrLocked] if another caller holds the name or is asking
// for it. If several callers try a free name at once, exactly one gets it. The error has a [*BusyError], for which
// TryLock spends one more round trip on asking who has the name. [WithMaxWait] makes a try of any other call.
//
// TryLock does wait for the network, and for a change of members. Without a quorum it returns [ErrNoQuorum] within two
// leases.
func (n *Node) TryLock(ctx context.Context, name string) (*Hold, error) {
	return n.acquire(ctx, locks.Spec{Name: name, Try: true})
}

// RLock is like Lock, but shares the name with other readers. A reader's fence is above that of every earlier writer,
// and below that of every later one.
//
// A waiting writer blocks new readers, so a reader must not lock the same name again, in either mode. The writer blocks
// new readers on its own node at once. It blocks those on other nodes once the earlier readers on its own node have
// unlocked.
func (n *Node) RLock(ctx context.Context, name string) (*Hold, error) {
	return n.acquire(ctx, locks.Spec{Name: name, Shared: true})
}

// LockAll is like Lock for several names, and takes all of them or none. The names may come in any order, and may
// repeat. Calls of LockAll never deadlock with each other. The hold's fence is valid for each of the names. An error
// says which name the call was waiting for.
func (n *Node) LockAll(ctx context.Context, names ...string) (*Hold, error) {
	if len(names) == 0 {
		return nil, nodeError(errors.New("LockAll has no names: give at least one"))
	}
	for _, name := range names[1:] {
		if err := checkName(name); err != nil {
			return nil, err
		}
	}
	return n.acquire(ctx, locks.Spec{Name: names[0], Names: names})
}

// Acquire waits for a slot of a semaphore that has limit slots. The limit is from 1 to 1,024. A semaphore is
// independent of the lock with the same name. A dead node's slots are free again after a lease.
//
// Callers may disagree on limit, as they do in a rollout. Each caller then competes only for the first limit slots, so
// the number of holders never exceeds the largest limit.
func (n *Node) Acquire(ctx context.Context, name string, limit int) (*Hold, error) {
	if limit < 1 || limit > locks.MaxLimit {
		return nil, lockError(name, fmt.Errorf("the limit is %d: give one from 1 to %d", limit, locks.MaxLimit))
	}
	return n.acquire(ctx, locks.Spec{Name: name, Limit: limit})
}

// Once picks one runner among replicas whose schedulers fire for the same tick. It is like TryLock, but the name stays
// taken until window has passed since the winner's call, however soon the winner unlocks.
//
// A window is granted once, whoever closes, dies or is cut off, as long as the cluster keeps a quorum. [ErrLocked]
// means that someone was granted it, or still holds the name. A call that is made within the window gets ErrLocked,
// even if the answer comes after the window has ended. Nobody takes over from a runner that dies, so its tick may stay
// unfinished. Windows are kept in the members' memory, and a new member copies them just after it joins.
//
// Choose a window that is longer than the skew between the replicas' clocks. It must also be shorter than the time
// between ticks, by 1% plus the delay of one message. A window below a millisecond is logged as a mistake.
//
// Without a quorum, Once returns [ErrNoQuorum] within two leases. The exception is a call that is cut off when it may
// already have won. It waits for its grant until its window or ctx ends, because other callers are being refused. If it
// gives up, its window is withdrawn.
//
// A cluster keeps up to 250,000 windows, counting those that ended in the last 15 leases. Beyond that, Once fails for
// new names. A call that has waited for longer than 15 leases may fail too.
func (n *Node) Once(ctx context.Context, name string, window time.Duration) (*Hold, error) {
	if window <= 0 || window > wire.MaxWindow {
		return nil, lockError(name, fmt.Errorf("the window is %v: give one above 0 and up to a year", window))
	}
	if window < shortWindow {
		n.d.Noise.Write(zap.WarnLevel, "the window of Once is too short for a round trip, so a tick may run on every replica: "+
			"give it a unit, as in 600*time.Second", zap.String("lock", name), zap.Stringer("window", window))
	}
	return n.acquire(ctx, locks.Spec{Name: name, Try: true, Window: window, Purpose: wire.ForOnce})
}

const shortWindow = time.Millisecond

// Unlock releases this node's exclusive hold on name. If LockAll took the name, Unlock releases all names of that hold.
// Prefer [Hold.Unlock]: as with a sync.Mutex, a stray call of this method releases another goroutine's hold.
func (n *Node) Unlock(name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	err := ErrNotHeld
	n.d.Enter()
	if r := n.d.Locks.Holder(name); r != nil {
		err = holdOf(r).release()
	}
	n.d.Exit()
	if err != nil {
		return lockError(name, err)
	}
	return nil
}

// acquire is the common path of every call that locks. It repeats its request if a grant is lost before it can be
// returned.
func (n *Node) acquire(ctx context.Context, spec locks.Spec) (*Hold, error) {
	if err := checkName(spec.Name); err != nil {
		return nil, err
	}
	var err error
	if spec.Note, err = noteOf(ctx); err != nil {
		return nil, lockError(spec.Name, err)
	}
	if outer, ok := ctx.Value(enclosingKey{n}).(*Hold); ok {
		spec.Within = &outer.request
	}
	spec.Purpose = max(spec.Purpose, n.d.Purpose)
	var once *driver.OnceCall
	if spec.Window > 0 {
		once = driver.OnceCallOf(ctx)
	}
	var giveUp time.Time
	if d, bounded := maxWaitOf(ctx); bounded && d == 0 {
		spec.Try = true
	} else if bounded {
		giveUp = time.Now().Add(d)
	}
	for {
		if h, err := n.attempt(ctx, spec, once, giveUp); h != nil || err != nil {
			return h, err
		}
	}
}

// attempt makes one request. It returns neither a hold nor an error if the grant was lost before it could be returned.
// The argument once is nil unless the request has a window. The wait ends at giveUp, unless that is zero.
func (n *Node) attempt(ctx context.Context, spec locks.Spec, once *driver.OnceCall, giveUp time.Time) (*Hold, error) {
	h := &Hold{node: n, values: ctx}
	h.request.Observer = (*observer)(h)
	// A call of Once that has begun sends its request even if ctx is done, because only a request can withdraw the
	// window of an earlier one.
	done, wait := ctx.Err() != nil && !once.Begun(), ctx
	var obstacle *driver.Obstacle

	n.d.Enter()
	began := n.d.Time
	h.called, h.purpose = began, spec.Purpose
	if once != nil {
		once.Complete(&spec, n.d.Time)
	}
	if !done {
		n.d.Locks.Acquire(&h.request, spec)
	}
	if !done && h.seen == locks.Waiting {
		h.woken = make(chan struct{})
		n.d.Exit()
		if !giveUp.IsZero() {
			var cancel context.CancelFunc
			wait, cancel = context.WithDeadline(ctx, giveUp)
			defer cancel()
		}
		obstacle = h.await(wait, &spec)
		if h.certainFor() > 0 {
			return h, nil
		}
		n.d.Enter()
	}
	state := h.seen
	if state == locks.Held {
		n.d.Exit()
		return h, nil
	}
	ready, observed := n.d.Locks.CanGrant(), len(n.observers.all) > 0
	if !done {
		n.d.Locks.Release(&h.request)
	}
	n.d.Exit()

	var err error
	name := cmp.Or(h.request.Awaited(), spec.Name)
	switch {
	case state == locks.Aborted, done && n.d.Closing():
		err = ErrClosed
	case done && ready:
		err = ctx.Err()
	case state == locks.Waiting:
		err = n.gaveUp(ctx, &spec, name, ready, obstacle)
	case state == locks.Refused:
		err = n.refused(wait, &spec, name, n.d.Now()-began)
	case state == locks.NoQuorum:
		err = n.d.NoQuorum()
	case state == locks.Deadlock:
		err = n.deadlock(&h.request)
	case state == locks.Denied:
		err = errors.New(h.request.Snapshot().Why)
	default:
		return nil, nil
	}
	return nil, h.failed(observed, name, err)
}
