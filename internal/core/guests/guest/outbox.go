package guest

import "github.com/peerlock/peerlock/internal/core/guests"

// An outbox has what a session has yet to send, oldest first. What it gives out fits the limits of one request.
type outbox struct {
	calls    []*call // calls may include some that have left the session since.
	releases []uint64
	receipts []uint64
}

// takeCalls removes the calls for one request of session s, and returns them as messages. It keeps their order, so it
// stops at the first that cannot be sent yet.
func (o *outbox) takeCalls(s *session) (calls []guests.Call) {
	for size := 0; len(o.calls) > 0 && len(calls) < guests.MaxItems; o.calls = o.calls[1:] {
		c := o.calls[0]
		if c.session != s {
			continue
		}
		if size += c.size(); size > guests.MaxBytes || !s.canSend(c) {
			break
		}
		calls = append(calls, c.send(s.now, s.link.conn.hostClock))
	}
	return calls
}

// cut removes up to limit elements from the front of a queue, and returns them.
func cut[T uint64 | guests.Withdrawal](queue *[]T, limit int) []T {
	n := min(len(*queue), limit)
	front := (*queue)[:n:n]
	*queue = (*queue)[n:]
	return front
}
