package host

import (
	"slices"

	"github.com/peerlock/peerlock/internal/core/guests"
)

// A dirtyQueue has the calls of a session that have changed since they were last reported, oldest first.
//
// A call is in the queue at most once, and its state is read only when it is sent. So the queue stays within about twice
// the session's calls, even if the guest never reads.
type dirtyQueue struct {
	calls []*call // calls may include some that have been released since.
}

func (q *dirtyQueue) empty() bool { return len(q.calls) == 0 }

// push adds a call that is not in the queue. Live is the number of calls that its session has.
func (q *dirtyQueue) push(c *call, live int) {
	if len(q.calls) > 2*live {
		q.calls = slices.DeleteFunc(q.calls, func(c *call) bool { return c.session == nil })
	}
	c.dirty, q.calls = true, append(q.calls, c)
}

// take removes the changes for one response. It stops at limit updates, and after an answer or a deadlock's cycle,
// either of which may be large.
func (q *dirtyQueue) take(limit int) (updates []guests.Update, answer *guests.Answer) {
	for !q.empty() && len(updates) < limit {
		c := q.calls[0]
		c.dirty, q.calls = false, q.calls[1:]
		switch {
		case c.session == nil:
		case c.request != nil:
			state := c.request.Snapshot()
			updates = append(updates, guests.Update{ID: c.id, Snapshot: state})
			if state.Cycle != nil {
				return updates, nil
			}
		case c.query.Report() != nil:
			return updates, &guests.Answer{ID: c.id, Report: c.query.Report()}
		}
	}
	return updates, nil
}
