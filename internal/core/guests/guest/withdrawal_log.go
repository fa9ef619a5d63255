package guest

import (
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/wire"
)

// A withdrawalLog has the withdrawals that may not have reached the cluster yet (O5). Each is sent on every connection,
// until a host has had it for half a lease and still has its own lease. That host has had the time to pass it on.
//
// A position in the log counts every withdrawal that was ever appended, so trimming moves no cursor.
type withdrawalLog struct {
	entries []guests.Withdrawal
	trimmed int // trimmed is the position of entries[0].
}

// A withdrawalCursor records how far one connection has come in the log.
type withdrawalCursor struct {
	sent   int       // sent is the position up to which the log has been sent on the connection.
	mark   int       // mark is a position up to which it had been sent by markAt.
	markAt wire.Time // markAt is when mark was set.
}

func (l *withdrawalLog) append(w guests.Withdrawal) { l.entries = append(l.entries, w) }

func (l *withdrawalLog) unsent(c *withdrawalCursor) []guests.Withdrawal {
	return l.entries[max(c.sent-l.trimmed, 0):]
}

// take returns as many unsent withdrawals as fit in a request, and moves the cursor past them.
func (l *withdrawalLog) take(c *withdrawalCursor) []guests.Withdrawal {
	unsent := l.unsent(c)
	batch := cut(&unsent, guests.MaxWithdrawals)
	c.sent = max(c.sent, l.trimmed) + len(batch)
	return batch
}

// trim notes that the cursor's host has a lease, and has read a request that was sent at echo. It drops the withdrawals
// that were sent to that host at least half a lease before echo.
func (l *withdrawalLog) trim(c *withdrawalCursor, now, echo wire.Time, lease time.Duration) {
	if c.mark > l.trimmed && echo >= c.markAt+lease/2 {
		l.entries, l.trimmed = l.entries[c.mark-l.trimmed:], c.mark
	}
	if c.mark <= l.trimmed {
		c.mark, c.markAt = c.sent, now
	}
}
