package locks

import (
	"container/list"
	"iter"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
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

	Guest          *Guest        // The process that it is made for, if that is not this one.
	Elapsed, Doubt time.Duration // With Window: that process made its call between Elapsed and Elapsed + Doubt ago.
}

// A Guest is another process, which cannot be told of a loss at once. So it is told in advance how long its
// holds are safe, and however they end their names are kept until then, unless it lets go.
type Guest struct {
	Name     string
	Promised wire.Time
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
	Outstayed // It was not released within a lease of Close.
	Dismissed // It was a guest's, whose host closed with no heir.

	// The end.
	Released // Or cancelled.
	Refused  // A try found the name taken.
	NoQuorum // A try found that the node cannot grant.
	Deadlock // It waited in a cycle.
	Aborted  // Its node is closing.
	Denied   // A guest is not served, or asks for too much.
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
	case Outstayed:
		return "it was not unlocked within a lease"
	case Dismissed:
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

	window      time.Duration
	windowTimer *agenda.Timer // Nil unless the window is open.

	// Its tickets stay until the later of these, even if it ends earlier.
	windowEnd wire.Time
	promised  wire.Time
	kept      bool // It has ended, and they do stay.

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

// Acquire starts r, which may be granted or fail during the call.
func (m *Machine) Acquire(r *Request, spec Spec) {
	r.name, r.since = spec.Name, m.now
	m.meter.Begin()
	if spec.Guest != nil || spec.Note != "" {
		r.extras().guest, r.more.note = spec.Guest, spec.Note
	}
	switch {
	case m.closeBy != wire.Never && spec.Guest == nil:
		m.fail(r, Aborted)
		return
	case spec.Names != nil:
		r.name, r.extras().keys = spec.Names[0], sortedKeys(spec.Names)
	case spec.Limit > 0:
		r.extras().limit, m.widest = spec.Limit, max(m.widest, spec.Limit)
	case spec.Window > 0:
		r.extras().window = spec.Window
		r.more.windowEnd, r.since = m.now-spec.Elapsed+spec.Window, m.now-spec.Elapsed-spec.Doubt
	}
	if spec.Within != nil && spec.Within.State() != Waiting {
		r.extras().within = spec.Within
		if name, found := m.reenters(r); found && !spec.Try {
			m.failReentry(r, name)
			return
		}
	}
	switch {
	case spec.Names != nil || spec.Limit > 0:
		m.begin(r)
	case spec.Try && m.busy(lockKey(spec.Name)):
		m.fail(r, Refused)
	case spec.Shared:
		m.enqueue(&r.ticket, r, lockKey(spec.Name), algo.Shared, false)
	default:
		m.enqueue(&r.ticket, r, lockKey(spec.Name), algo.Exclusive, spec.Try)
	}
	m.giveWay(r)
	m.settle()
	switch {
	case r.State() != Waiting:
	case spec.Try:
		m.boundTry(r, m.Lease()*19/10)
	case r.more != nil && (r.more.within != nil || r.more.keys != nil):
		m.suspect(r)
	}
}

// Release ends r, whether it waits or holds, and returns the state that it was in. For a guest it means that
// the guest has let go, or that its promise has run out.
func (m *Machine) Release(r *Request) State {
	was := r.State()
	switch {
	case was == Waiting:
		m.fail(r, Released)
	case was == Held:
		m.endHold(r, Released)
		m.letGo(r)
	case was == Lost:
		m.dropTickets(r)
		r.set(Released)
	case was.Ended():
		r.set(Released)
		if r.guest() != nil && r.more.kept {
			r.more.promised = 0
			m.letGo(r)
		}
	}
	if r.more != nil {
		r.more.within = nil // The holds round it no longer wait for what is within it.
	}
	m.settle()
	return was
}

// boundTry gives up on a try that has had time to ride out a view change, if the node has no lease.
func (m *Machine) boundTry(r *Request, after time.Duration) {
	m.arm(r, m.now+after, func() {
		if m.leased {
			m.boundTry(r, m.Lease()/10)
			return
		}
		m.cfg.Marks.Hit("locks: a try finds no quorum")
		m.fail(r, NoQuorum)
	})
}

// admitted takes a request on from a ticket that has come to hold.
func (m *Machine) admitted(t *ticket) {
	switch r := t.request; {
	case r.more != nil && r.more.keys != nil:
		m.nextName(r)
	case r.more != nil && r.more.limit > 0:
		m.nextSlot(r, t)
	case m.late(r):
		m.cfg.Marks.Hit("locks: a try was made within the window of a node that has gone")
		m.fail(r, Refused)
	default:
		m.grant(r)
	}
}

// refused takes a request on from a ticket whose try has failed.
func (m *Machine) refused(t *ticket) {
	if r := t.request; r.more != nil && r.more.limit > 0 {
		m.slotRefused(r, t)
	} else {
		m.fail(r, Refused)
	}
}

// grant hands out a hold. The caller has just checked CanGrant.
func (m *Machine) grant(r *Request) {
	m.endWait(r)
	m.meter.Grant(m.now - r.since)
	if r.guest() == nil {
		m.pinned++
	}
	m.noteGrant(r)
	r.since, r.term, r.fence = m.now, m.standing.Term, m.view.Base+int64(m.clock.Tick())
	m.traceHold(Granted, r)
	m.stir(r)
	if r.more != nil && r.more.window > 0 {
		m.openWindow(r)
	}
	for t := range r.tickets() {
		t.lock.untold = true
		m.touch(t.lock)
	}
	r.set(Held)
}

// fail ends a wait without a grant.
func (m *Machine) fail(r *Request, why State) {
	m.meter.Fail(why)
	m.endWait(r)
	m.dropTickets(r)
	r.set(why)
}

func (m *Machine) endWait(r *Request) {
	m.acquit(r)
	m.disarm(r)
}

func (m *Machine) dropTickets(r *Request) {
	m.leave(&r.ticket)
	if r.more != nil {
		m.keepParts(r)
		if r.more.kept {
			r.more.kept = false
			m.pinned--
		}
	}
}

// requests returns each request that has a ticket or is inherited, once.
func (m *Machine) requests() []*Request {
	all := m.inherited()
	for _, l := range m.table.all {
		for _, t := range []*ticket{l.holders.first, l.waiters.first} {
			for ; t != nil; t = t.next {
				if t == t.request.firstTicket() {
					all = append(all, t.request)
				}
			}
		}
	}
	return all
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

// arm sets a request's timer. It needs just one: to bound its wait, its hold, or its lingering.
func (m *Machine) arm(r *Request, at wire.Time, run func()) {
	m.disarm(r)
	r.extras().timer = m.timers.Start(at, run)
}

func (m *Machine) disarm(r *Request) {
	if r.more != nil {
		m.timers.Stop(r.more.timer)
		r.more.timer = nil
	}
}
