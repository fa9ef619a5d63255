package locks

import (
	"container/list"
	"iter"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/core/agenda"
	"github.com/peerlock/peerlock/internal/wire"
)

// A Spec says what a Request asks for. The driver has checked names and limits.
type Spec struct {
	Name   string
	Shared bool          // Read Name.
	Try    bool          // Take Name exclusively only if it is free.
	Window time.Duration // With Try: if granted, no other try with a Window is that is made before this has passed.
	Names  []string      // Take all of these exclusively, instead of Name.
	Limit  int           // Take one of this many places at the semaphore Name, up to MaxLimit.
	Within *Request      // A hold of this machine that cannot end while this request waits. See Request.Cycle.
	Note   string        // What Inspect shows beside it.

	Guest *Guest // The process that it is made for, if that is not this one.

	// These go with a Window.
	Caller               uint64        // A random number other than zero, which is the same in each request for one call.
	Again                bool          // An earlier request for the call may have opened its window.
	Elapsed, Uncertainty time.Duration // The call was made between Elapsed and Elapsed + Uncertainty ago.
}

// A Guest is another process, which cannot be told of a loss at once. So it is told in advance how long its
// holds are safe, and however they end their names are kept until then, unless it lets go.
type Guest struct {
	Name     string
	LeaseEnd wire.Time
}

// A State is how far a Request has come. It only moves down this list. The numbers are part of the wire format.
type State uint32

// The states of a Request.
const (
	Waiting State = iota
	Held

	// A hold that has ended, and has yet to be released.
	Lost    // The lease is over. It still keeps local callers out.
	Expired // It reached the limit that ExpireAt set.
	Evicted
	CloseTimedOut // It was not released within a lease of Close.
	HostClosed    // It was a guest's, whose host closed with no heir.

	// The end.
	Released // Or cancelled.
	Refused  // A try found the name taken.
	NoQuorum // A try found that the node cannot grant.
	Deadlock // It waited in a cycle.
	Aborted  // Its node is closing.
	Denied   // A guest is not served or asks for too much, or a window cannot be opened. Snapshot.Why says which.
)

// Ended reports whether s is that of a hold which ended before it was released.
func (s State) Ended() bool { return s >= Lost && s < Released }

// Why says how a hold came to end in state s.
func (s State) Why() string {
	switch s {
	case Expired:
		return "it reached the limit set by ExpireAfter"
	case Evicted:
		return "an operator evicted it"
	case CloseTimedOut:
		return "it was not unlocked within a lease"
	case HostClosed:
		return "the node is closing"
	}
	return "this node's lease ran out"
}

// An Observer learns of each change to a Request, from inside the machine, which it must not call.
type Observer interface{ Changed() }

// A Request is one caller's wait, and then its hold. It is used once, and must not be copied.
type Request struct {
	Observer Observer // Optional.

	state   atomic.Uint32
	wanted  bool
	closing bool
	expires atomic.Int64 // A wire.Time, or zero.
	name    string
	since   wire.Time // When it began to wait, and then to hold.
	term    uint64
	fence   int64
	ticket  ticket  // Its only ticket, or the one at a semaphore's gate.
	more    *extras // Nil in a plain request, which is kept small.
}

type extras struct {
	parts    []*ticket
	keys     []string // Sorted, if it takes several names,
	awaits   string   // and the last that it came to.
	limit    int
	guessing bool // It has tried only one slot.
	timer    *agenda.Timer

	once *onceState

	promised wire.Time // Its tickets stay until then, even if it ends earlier.
	kept     bool      // It has ended, and its tickets stay.

	guest *Guest
	note  string
	why   string // Of a denial.

	within    *Request
	suspected *list.Element // Its place among the detector's waits.
	cycle     []Link
}

// State returns the state as of the machine's latest input. It is safe for concurrent use.
func (r *Request) State() State { return State(r.state.Load()) }

// Name returns Spec.Name, or the first of Spec.Names.
func (r *Request) Name() string { return r.name }

// Awaited returns the name at which a request waits, or did when it failed.
func (r *Request) Awaited() string {
	if r.more != nil && r.more.awaits != "" {
		return nameOf(r.more.awaits)
	}
	return r.name
}

// Since returns when the request was granted, or when it was made if it has not been.
func (r *Request) Since() wire.Time { return r.since }

// Fence returns the fence of a request that has been granted.
func (r *Request) Fence() int64 { return r.fence }

// Wanted reports whether somebody is known to have waited for a hold, here or elsewhere.
func (r *Request) Wanted() bool { return r.wanted }

// Closing reports whether the node has begun to close during the hold.
func (r *Request) Closing() bool { return r.closing }

func (r *Request) guest() *Guest {
	if r.more == nil {
		return nil
	}
	return r.more.guest
}

// Certain returns the time up to which a granted request holds, going by s, or zero. If that is not
// in the future, Advance has the last word: s may be stale. It is safe for concurrent use.
func (r *Request) Certain(s *wire.Standing) wire.Time {
	until := s.Notice
	if limit := wire.Time(r.expires.Load()); limit != 0 {
		until = min(until, limit)
	}
	if r.State() != Held || s.Term != r.term {
		return 0
	}
	return until
}

func (r *Request) set(s State) {
	r.state.Store(uint32(s))
	r.changed()
}

func (r *Request) changed() {
	if r.Observer != nil {
		r.Observer.Changed()
	}
}

func (r *Request) extras() *extras {
	if r.more == nil {
		r.more = new(extras)
	}
	return r.more
}

// tickets yields the request's tickets, which are all in some line.
func (r *Request) tickets() iter.Seq[*ticket] {
	return func(yield func(*ticket) bool) {
		if r.ticket.place != nowhere && !yield(&r.ticket) || r.more == nil {
			return
		}
		for _, t := range r.more.parts {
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
