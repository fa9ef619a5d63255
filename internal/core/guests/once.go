package guests

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// A guest's call with a window may be made at several hosts in turn, and no host knows whether the guest has taken
// another's grant. So only the guest says what became of the call: it sends a receipt for a grant that it has handed
// to its caller, and a withdrawal for a call that has ended without one (O5).

// A Withdrawal cancels the window that a call may have opened at any member.
type Withdrawal struct {
	Name   string
	Caller uint64
	Window time.Duration
}

// withdrawals are those that the guest sends on every line, until a host has had the time to pass them on.
type withdrawals struct {
	pending []Withdrawal
	retired int // How many came before those that are pending.
}

// A withdrawalCursor says how far one line has come in a guest's withdrawals.
type withdrawalCursor struct {
	sent     int // How many need not be sent on it.
	marked   int // So many had been sent by markedAt.
	markedAt wire.Time
}

func (w *withdrawals) unsent(c *withdrawalCursor) []Withdrawal {
	return w.pending[max(c.sent-w.retired, 0):]
}

// next returns as many unsent withdrawals as fit in an Ask.
func (w *withdrawals) next(c *withdrawalCursor) []Withdrawal {
	unsent := w.unsent(c)
	count := min(len(unsent), MaxWithdrawals)
	c.sent = max(c.sent, w.retired) + count
	return unsent[:count:count]
}

// answered takes in that a line's host, which has a lease, has read an Ask that was sent at echo. It retires the
// withdrawals that the host got at least half a lease before.
func (w *withdrawals) answered(c *withdrawalCursor, now, echo wire.Time, lease time.Duration) {
	if c.marked > w.retired && echo >= c.markedAt+lease/2 {
		w.pending, w.retired = w.pending[c.marked-w.retired:], c.marked
	}
	if c.marked <= w.retired {
		c.marked, c.markedAt = c.sent, now
	}
}

// giveUp withdraws the window of a call that fails, unless its only host has refused it.
func (g *Guest) giveUp(e *errand, why locks.State) {
	if e.Again || e.sent && why != locks.Refused {
		g.withdrawals.pending = append(g.withdrawals.pending, Withdrawal{e.Name, e.Caller, e.Window})
	}
}

// inDoubt reports whether rivals may be refused on account of a call that has not been granted. It then waits for
// a host, since nobody else will run its job.
func (g *Guest) inDoubt(e *errand) bool { return (e.sent || e.Again) && g.now < e.since+e.Window }

// maySend reports whether a call can go on the visit's line. One with a window needs the host's clock. It also
// waits for a host that can grant, so that it is not in doubt while the cluster is plainly down.
func (g *Guest) maySend(v *visit, e *errand) bool {
	return e.Window == 0 || e.visit != v || v.line.heard && g.now < v.notice
}

// sendOnce completes a call with a window as it is sent. The two clocks may run at different rates.
func (g *Guest) sendOnce(e *errand, l *Line, c *Call) {
	e.Again, e.sent = e.Again || e.sent, true
	elapsed, after := g.now-e.since, e.since-l.clocked
	c.Again, c.Elapsed, c.Made = e.Again, elapsed-elapsed/50, l.clock+after-after.Abs()/50
}

// settleWindows takes in what a guest says has become of its calls with a window.
func (h *Host) settleWindows(s *session, a *Ask) {
	for _, w := range a.Withdrawals {
		h.locks.WithdrawWindow(w.Name, w.Caller, w.Window)
	}
	taken := a.Receipts
	if a.Hello != nil { // Receipts may have been lost with the last line.
		taken = slices.Concat(taken, a.Hello.Holds)
	}
	for _, id := range taken {
		if c := s.calls[id]; c != nil && c.granted() {
			h.locks.ConfirmWindow(c.request)
		}
	}
}
