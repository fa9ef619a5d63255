package locks

import (
	"iter"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
)

// A Spec says what a Request asks for. The driver has checked its names and limits.
type Spec struct {
	Name    string
	Shared  bool          // Shared asks to read Name.
	Try     bool          // Try makes a request of any kind fail where it would wait for another caller.
	Window  time.Duration // Window goes with Try. After a grant, calls with a Window are refused until it has passed.
	Names   []string      // Names asks for all of these names exclusively, instead of Name.
	Limit   int           // Limit asks for one of this many slots of the semaphore Name. It is at most MaxLimit.
	Within  *Request      // Within is a hold of this machine that cannot end while the request waits. See Request.Cycle.
	Purpose wire.Purpose  // Purpose says for which call the lock is taken.
	Note    string        // Note is the text that Inspect shows beside the request.
	Guest   *Guest        // Guest is the guest that makes the request, or nil if this program does.

	// The remaining fields go with a Window.

	Caller               uint64        // Caller is a random number, not zero, that all requests for one call share.
	Again                bool          // Again is true if an earlier request for the call may have opened its window.
	Elapsed, Uncertainty time.Duration // The call was made between Elapsed and Elapsed + Uncertainty ago.
}

// A Guest is another process, which cannot be told of a loss at once. So it is told in advance how long its holds are
// certain. However a hold ends, its names stay reserved until ReservedUntil, unless the guest releases it.
type Guest struct {
	Name          string
	ReservedUntil wire.Time
	Gone          bool // Gone is true once the guest has been silent for so long that its host releases its holds.
}

// A State says how far a Request has come. A request only moves down the list. The numbers are part of the wire format.
type State uint32

// The states of a Request.
const (
	Waiting State = iota
	Held

	// In the next states, the hold has ended and its caller has yet to release it.

	Lost          // The node's lease ran out. The hold still keeps local callers out.
	Expired       // The hold reached the limit that ExpireAt set.
	Evicted       // An operator ended the hold.
	CloseTimedOut // The hold was not released within a lease of Close.
	HostClosed    // The hold was a guest's, and its host closed without a successor.

	// The remaining states are final.

	Released // The caller released the hold or cancelled the wait.
	Refused  // A try found the name taken.
	NoQuorum // A try found that the node cannot grant.
	Deadlock // The request waited in a cycle.
	Aborted  // The node is closing.
	Denied   // A guest is not served or asks for too much, or a window cannot be opened. Snapshot.Why says which.
)

// Ended reports whether s is the state of a hold that ended before it was released.
func (s State) Ended() bool { return s >= Lost && s < Released }

// An Observer learns of each change to a Request or a Query. It is called from inside the machine, which it must not call.
type Observer interface{ Changed() }

// A Request is one caller's wait, and then its hold. It is used once, and must not be copied.
type Request struct {
	Observer Observer // Observer is optional.

	state   atomic.Uint32
	wanted  bool
	closing bool
	// reserved is true while the request keeps its names after the end of its hold.
	reserved bool
	// reason says why the hold ended before it was released.
	reason wire.LossReason
	// expires is the wire.Time at which the hold ends at the latest, or zero.
	expires atomic.Int64
	name    string
	since   wire.Time
	tenure  uint64 // tenure is the tenure of the lease under which the request was granted.
	fence   int64

	// young and blocker are the hold's places in the lists of those names. Each is zero while it has none.
	young, blocker int32
	behind         *string // behind is the result of Behind, or nil.
	// ticket is the only ticket of a plain request. Other kinds may use it too.
	ticket ticket
	// timer ends a try, a hold or a reservation, whichever the request's state calls for. It may be nil.
	timer *timers.Timer

	// The remaining fields are nil in the usual request, which so needs no allocation.

	kind    kind
	origin  *origin
	outcome *outcome
}

// An origin says who made a request, and why.
type origin struct {
	guest   *Guest
	note    string
	purpose wire.Purpose
	within  *Request // within is Spec.Within, until the request is released.
}

// An outcome has the details of a failure. In a guest's request, it has those that the host last sent.
type outcome struct {
	awaited string
	cycle   []Link
	why     string
}

func (r *Request) init(spec *Spec, now wire.Time) {
	r.name, r.since = spec.Name, now
	within := spec.Within
	if within != nil && within.State() == Waiting {
		within = nil
	}
	if spec.Guest != nil || spec.Note != "" || spec.Purpose != wire.ForLock || within != nil {
		r.origin = &origin{guest: spec.Guest, note: spec.Note, purpose: spec.Purpose, within: within}
	}
}

// State returns the state as of the machine's latest input. It is safe for concurrent use.
func (r *Request) State() State { return State(r.state.Load()) }

// Name returns Spec.Name, or the first of Spec.Names.
func (r *Request) Name() string { return r.name }

// Awaited returns the name that a request waits for, or was waiting for when it failed.
func (r *Request) Awaited() string {
	if name := r.awaitedName(); name != "" {
		return name
	}
	return r.name
}

// awaitedName is like Awaited, but may return "" in place of the request's own name.
func (r *Request) awaitedName() string {
	if r.outcome != nil {
		return r.outcome.awaited
	}
	if k := r.multiLock(); k != nil {
		return nameOf(k.awaited)
	}
	return ""
}

// Since returns when the request was granted, or when it was made if it has not been granted.
func (r *Request) Since() wire.Time { return r.since }

// Fence returns the fence of a request that has been granted.
func (r *Request) Fence() int64 { return r.fence }

// Wanted reports whether a caller of any node is known to have waited for the hold.
func (r *Request) Wanted() bool { return r.wanted }

// Closing reports whether the node has begun to close during the hold.
func (r *Request) Closing() bool { return r.closing }

// Certain returns the time up to which a granted request holds according to s, or zero. The standing may be stale, so only
// Advance can confirm a result that is not in the future. Certain is safe for concurrent use.
func (r *Request) Certain(s *wire.Standing) wire.Time {
	until := s.Notice
	if limit := wire.Time(r.expires.Load()); limit != 0 {
		until = min(until, limit)
	}
	if r.State() != Held || s.Tenure != r.tenure {
		return 0
	}
	return until
}

func (r *Request) guest() *Guest {
	if r.origin == nil {
		return nil
	}
	return r.origin.guest
}

func (r *Request) guestName() string {
	if g := r.guest(); g != nil {
		return g.Name
	}
	return ""
}

func (r *Request) note() string {
	if r.origin == nil {
		return ""
	}
	return r.origin.note
}

func (r *Request) within() *Request {
	if r.origin == nil {
		return nil
	}
	return r.origin.within
}

func (r *Request) setState(s State) {
	r.state.Store(uint32(s))
	r.notify()
}

func (r *Request) notify() {
	if r.Observer != nil {
		r.Observer.Changed()
	}
}

// tickets yields the request's tickets, each of which is among the waiters or the holders of some lock.
func (r *Request) tickets() iter.Seq[*ticket] {
	return func(yield func(*ticket) bool) {
		if r.ticket.state != unqueued && !yield(&r.ticket) || r.kind == nil {
			return
		}
		for _, t := range r.kind.extraTickets().tickets {
			if !yield(t) {
				return
			}
		}
	}
}

func (r *Request) firstTicket() *ticket {
	for t := range r.tickets() {
		return t
	}
	return nil
}

// heldKeys returns the keys of a hold, and their mode.
func (r *Request) heldKeys() (keys []string, mode algo.Mode) {
	if k, ok := r.kind.(*inheritedHold); ok { // It has no tickets until the next view.
		return k.keys, k.mode
	}
	for t := range r.tickets() {
		keys, mode = append(keys, t.lock.key), t.mode
	}
	return keys, mode
}
