package locks

import "github.com/peerlock/peerlock/internal/wire"

// A Snapshot is all that a caller can see of a Request. A host sends it to the guest that made the request.
type Snapshot struct {
	State   State
	Reason  wire.LossReason // Reason says why a hold has ended before it was released.
	Behind  string          // Behind is the result of Request.Behind.
	Fence   int64
	Wanted  bool
	Closing bool
	Awaited string // Awaited may be empty in place of the request's own name.
	Cycle   []Link
	Why     string // Why explains the state Denied to a person.
}

// Snapshot returns what a caller can see of r.
func (r *Request) Snapshot() Snapshot {
	s := Snapshot{State: r.State(), Reason: r.reason, Behind: r.Behind(), Fence: r.fence, Wanted: r.wanted, Closing: r.closing, Awaited: r.awaitedName()}
	if o := r.outcome; o != nil {
		s.Cycle, s.Why = o.cycle, o.why
	}
	return s
}

// Mirror copies a snapshot into a request that belongs to no Machine, and notifies its observer.
func (r *Request) Mirror(name string, s Snapshot) {
	if r.name == "" {
		r.name = name
	}
	if r.fence != s.Fence { // After the grant, the fence is read without a lock and must not be written.
		r.fence = s.Fence
	}
	if s.Behind != "" && r.State() == Waiting {
		r.behind = new(s.Behind)
	}
	r.wanted, r.closing, r.reason = s.Wanted, s.Closing, s.Reason
	if s.Awaited != "" || s.Cycle != nil || s.Why != "" {
		r.outcome = &outcome{awaited: s.Awaited, cycle: s.Cycle, why: s.Why}
	}
	r.setState(s.State)
}
