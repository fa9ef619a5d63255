package guest

import (
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/history"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// maxUnreported is how many losses a guest keeps until it can tell a host.
const maxUnreported = 64

// History asks the host for the cluster's notable events. The host may take the whole timeout, so the guest waits for twice
// as long.
func (m *Machine) History(q *locks.Query, f history.Filter, timeout time.Duration) {
	f.Within += 2 * timeout // The host counts from when it gets the call.
	c := m.calls.addQuery(q, guests.History{Filter: f})
	m.calls.setTimer(c, m.now+2*timeout, func() { m.EndQuery(q) })
}

// Blocking returns zero. A guest's holds count at its host.
func (*Machine) Blocking() time.Duration { return 0 }

// An unreportedLoss is a hold whose loss the history has yet to hear of from this guest.
type unreportedLoss struct {
	record history.Record
	since  wire.Time
}

// noteLoss keeps a hold that has just been lost, to be reported with a later request.
func (t *callTable) noteLoss(c *call) {
	if len(t.losses) < maxUnreported {
		t.losses = append(t.losses, unreportedLoss{since: c.since, record: history.Record{
			Key:  history.Key{Name: c.spec.Name, ID: uint64(c.state.Fence)},
			Note: c.spec.Note, Purpose: c.spec.Purpose, Reason: c.state.Reason, Held: max(min(t.now, c.session.guestLease.end, c.expires)-c.since, 0),
		}})
	}
}

// takeLosses removes the losses for one request.
func (t *callTable) takeLosses() (records []history.Record) {
	for ; len(t.losses) > 0 && len(records) < guests.MaxLosses; t.losses = t.losses[1:] {
		loss := t.losses[0]
		loss.record.Age = t.now - loss.since
		records = append(records, loss.record)
	}
	return records
}
