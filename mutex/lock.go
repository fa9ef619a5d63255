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

// Lock waits until it has name to itself, among all goroutines of all nodes. A name is any string
// of 1 to 1,024 bytes, and needs no creating or deleting. Locks are not reentrant.
//
// The context bounds the wait, not the hold. A wait that it ends leaves nothing held or queued, and
// its error matches ctx.Err(). If this node could not grant at all, the error also matches
// [ErrNoQuorum] and says why. Otherwise, at a deadline, it names the holder, its note and its age,
// if the members could tell in the last half second, or the second half of a shorter wait.
func (n *Node) Lock(ctx context.Context, name string) (*Hold, error) {
	return n.acquire(ctx, locks.Spec{Name: name})
}

// TryLock is like Lock, but never queues: its error matches [ErrLocked] if the name is held or
// claimed. Of simultaneous tries on a free name, exactly one wins. It waits for the network and for
// a change of members, but without a quorum it returns [ErrNoQuorum] within two leases.
func (n *Node) TryLock(ctx context.Context, name string) (*Hold, error) {
	return n.acquire(ctx, locks.Spec{Name: name, Try: true})
}

// RLock is like Lock, but shares the name with other readers. A waiting writer keeps out new
// readers, so a reader must not lock the name again, in either mode. It does so on its own node at
// once, and on the others when the readers ahead of it there have gone. A reader's fence is above
// that of every earlier writer, and below that of every later one.
func (n *Node) RLock(ctx context.Context, name string) (*Hold, error) {
	return n.acquire(ctx, locks.Spec{Name: name, Shared: true})
}

// LockAll is like Lock for several names, all or nothing. They may come in any order and repeat:
// calls to LockAll never deadlock each other. The hold's fence is good for each name. An error
// names the one that the call was waiting for.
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

// Acquire waits for one of limit places at a semaphore, where limit is from 1 to 1,024. A semaphore
// has nothing to do with the lock of the same name. A dead node's places come back after a lease.
//
// Callers may disagree on limit, as they do in a rollout. Each then competes for the first limit
// places only, so never more than the largest limit are inside.
func (n *Node) Acquire(ctx context.Context, name string, limit int) (*Hold, error) {
	if limit < 1 || limit > locks.MaxLimit {
		return nil, lockError(name, fmt.Errorf("the limit is %d: give one from 1 to %d", limit, locks.MaxLimit))
	}
	return n.acquire(ctx, locks.Spec{Name: name, Limit: limit})
}

// Once picks one runner among replicas whose schedulers fire for the same tick. It is TryLock, but
// the name stays taken until window has passed since the winner's call, however soon it is unlocked.
//
// A window is granted once, whoever closes, dies or is cut off, as long as the cluster keeps a quorum.
// [ErrLocked] means that someone was granted it, or still holds the name. A call that is made within
// the window gets ErrLocked even if its answer comes later, and does not wait for the window to end.
// Nobody takes over from a runner that died, so its tick may stay unfinished.
//
// Choose a window longer than the skew between the replicas' clocks, and shorter than the time between
// ticks by 1% and the time that a message takes. One below a millisecond is logged as a mistake.
//
// Without a quorum Once returns [ErrNoQuorum] within two leases. But a call that is cut off when it
// may have won keeps its rivals out, so it waits for its grant until its window or ctx ends. If it
// gives up then, its window is withdrawn.
//
// A cluster keeps 250,000 windows, counting those that ended in the last 15 leases. Beyond that, Once
// fails for further names. A call that has waited for longer than 15 leases may fail too.
func (n *Node) Once(ctx context.Context, name string, window time.Duration) (*Hold, error) {
	if window <= 0 || window > wire.MaxWindow {
		return nil, lockError(name, fmt.Errorf("the window is %v: give one above 0 and up to a year", window))
	}
	if window < shortWindow {
		n.d.Noise.Write(zap.WarnLevel, "the window of Once is too short for a round trip, so a tick may run on every replica: "+
			"give it a unit, as in 600*time.Second", zap.String("lock", name), zap.Stringer("window", window))
	}
	return n.acquire(ctx, locks.Spec{Name: name, Try: true, Window: window})
}

const shortWindow = time.Millisecond

// Unlock releases this node's exclusive hold on name, as [Hold.Unlock] does. As with a sync.Mutex, a
// stray call releases another goroutine's hold, which Hold.Unlock cannot. For a name that was
// locked by LockAll, it releases the whole hold.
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

func (n *Node) acquire(ctx context.Context, spec locks.Spec) (*Hold, error) {
	if err := checkName(spec.Name); err != nil {
		return nil, err
	}
	var err error
	if spec.Note, err = noteOf(ctx); err != nil {
		return nil, lockError(spec.Name, err)
	}
	if outer, ok := ctx.Value(nestKey{n}).(*Hold); ok {
		spec.Within = &outer.request
	}
	var once *driver.OnceCall
	if spec.Window > 0 {
		once = driver.OnceCallOf(ctx)
	}
	for {
		if h, err := n.attempt(ctx, spec, once); h != nil || err != nil {
			return h, err
		}
	}
}

// attempt makes one request. It returns neither a hold nor an error if its grant was lost at once.
// The call of Once is nil unless the request has a window.
func (n *Node) attempt(ctx context.Context, spec locks.Spec, once *driver.OnceCall) (*Hold, error) {
	h := &Hold{node: n, values: ctx}
	h.request.Observer = (*observer)(h)
	done, obstacle := ctx.Err() != nil && !once.Begun(), "" // Only a request can withdraw the window of an earlier one.

	n.d.Enter()
	if once != nil {
		once.Complete(&spec, n.d.Time)
	}
	if !done {
		n.d.Locks.Acquire(&h.request, spec)
	}
	if !done && h.seen == locks.Waiting {
		h.woken = make(chan struct{})
		n.d.Exit()
		obstacle = h.await(ctx, &spec)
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
	ready := n.d.Locks.CanGrant()
	if !done {
		n.d.Locks.Release(&h.request)
	}
	n.d.Exit()

	var err error
	switch {
	case state == locks.Aborted, done && n.d.Closing():
		err = ErrClosed
	case state == locks.Waiting && !ready:
		err = fmt.Errorf("%w: %w", ctx.Err(), n.d.NoQuorum())
	case state == locks.Waiting && obstacle != "":
		err = fmt.Errorf("%w: %s", ctx.Err(), obstacle)
	case state == locks.Waiting:
		err = ctx.Err()
	case state == locks.Refused:
		err = ErrLocked
	case state == locks.NoQuorum:
		err = n.d.NoQuorum()
	case state == locks.Deadlock:
		err = n.deadlock(&h.request)
	case state == locks.Denied:
		err = errors.New(h.request.Snapshot().Why)
	default:
		return nil, nil
	}
	return nil, lockError(cmp.Or(h.request.Awaited(), spec.Name), err)
}
