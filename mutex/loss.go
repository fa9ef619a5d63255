package mutex

import (
	"fmt"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// A LossReason says why a hold was lost. Its value is also the label in logs and metrics.
type LossReason string

// The reasons for which a hold is lost.
const (
	// Paused means that this process did not run for long enough to renew its lease. It was stopped, suspended or starved
	// of CPU.
	Paused LossReason = "paused"
	// NoQuorum means that this process ran, but that it or its host could not reach a quorum of the members.
	NoQuorum LossReason = "no_quorum"
	// HostLost means that this node is a guest, and that its host died, could not be reached, or closed with no successor.
	HostLost LossReason = "host_lost"
	// Evicted means that an operator ended the hold.
	Evicted LossReason = "evicted"
	// Expired means that the hold reached the limit of [Hold.ExpireAfter], or was not unlocked within a lease of Close.
	Expired LossReason = "expired"
	// Unlisted means that the roster no longer lists this node, or its host.
	Unlisted LossReason = "unlisted"
	// Dropped occurs only in [Node.History]. It means that the holder's node fell silent, and has not said why.
	Dropped LossReason = "dropped"
)

func (r LossReason) String() string { return string(r) }

// A LostError says why a hold ended before it was unlocked. It matches [ErrLost]. Use [errors.As] to find it in the error
// of [Hold.Err], [Hold.Unlock] or [Node.Do].
type LostError struct {
	Name   string // Name is that of the lock, or the first name of a LockAll.
	Reason LossReason

	closed bool // closed says that the hold outlasted Close.
}

func (e *LostError) Error() string {
	if e.closed {
		return fmt.Sprintf("%v: %v, and %v", ErrLost, ErrClosed, locks.Explain(locks.CloseTimedOut, wire.Expired))
	}
	return fmt.Sprintf("%v: %s", ErrLost, wire.ParseLossReason(string(e.Reason)).Sentence())
}

// Is reports whether target is [ErrLost]. A hold that outlasted Close matches [ErrClosed] too.
func (e *LostError) Is(target error) bool {
	return target == ErrLost || e.closed && target == ErrClosed
}

func lostError(r *locks.Request) *LostError {
	return &LostError{Name: r.Name(), Reason: LossReason(r.Reason().String()), closed: r.State() == locks.CloseTimedOut}
}

// lossReasons returns a count for each reason that a node can have, even if that is zero.
func lossReasons(counts *[wire.NumLossReasons]uint64) map[LossReason]uint64 {
	reasons := map[LossReason]uint64{}
	for r := wire.Paused; r < wire.Dropped; r++ {
		reasons[LossReason(r.String())] = counts[r]
	}
	return reasons
}
