package locks

import "github.com/peerlock/peerlock/internal/wire"

// Reason returns why a hold ended before it was released, or wire.NotLost.
func (r *Request) Reason() wire.LossReason { return r.reason }

// Reason returns why a hold in this state has ended. For Lost, which has several causes, it returns the given one.
func (s State) Reason(ifLost wire.LossReason) wire.LossReason {
	switch s {
	case Lost:
		return ifLost
	case Expired, CloseTimedOut:
		return wire.Expired
	case Evicted:
		return wire.Evicted
	case HostClosed:
		return wire.HostLost
	}
	return wire.NotLost
}

// Explain says to people why a hold ended in a state.
func Explain(s State, reason wire.LossReason) string {
	if s == CloseTimedOut {
		return "it was not unlocked within a lease"
	}
	return reason.Sentence()
}

// whyNoLease returns the reason for a hold that ends because the node's lease has.
func (e *env) whyNoLease(r *Request) wire.LossReason {
	switch {
	case e.standing.Unlisted:
		return wire.Unlisted
	case e.cfg.Pauses != nil && e.cfg.Pauses.Explains(r.since, e.now, e.lease()):
		return wire.Paused
	}
	return wire.NoQuorum
}
