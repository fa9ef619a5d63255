package windows

import (
	"github.com/peerlock/peerlock/internal/algo"
)

// A readiness decides when a node has the records of the views before the current one (O3).
//
// Its invariant is that a ready node has heard from all members, or from half of the previous view, one of whom was ready
// in that view.
type readiness struct {
	previous []PreviousView // previous has each member's part in the previous view.
	complete algo.Set       // complete holds the members whose records this node has.
	ready    bool
}

// noteComplete records that this node has all the records of a member.
//
// A window that was granted in the previous view is on more than half of that view, and so on one of any half. A window
// that was granted earlier is on every member that was ready in the previous view.
func (r *readiness) noteComplete(member int) {
	r.complete = r.complete.With(member)
	var heard, size int
	var anyReady bool
	for member := range r.complete.All() {
		if previous := r.previous[member]; previous.Size > 0 {
			heard, size, anyReady = heard+1, previous.Size, anyReady || previous.Ready
		}
	}
	r.ready = r.complete == algo.Everyone(len(r.previous)) || anyReady && 2*heard >= size
}
