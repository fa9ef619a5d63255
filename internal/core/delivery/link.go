package delivery

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// minQueueCapacity is the smallest capacity that a queue allocates, so that it seldom has to grow.
const minQueueCapacity = 64

// A link is the state of a node's traffic with one member. Positions count messages from the start of the view. They
// satisfy acked <= sent <= maxSent <= acked + len(queue).
type link struct {
	// queue holds the messages from position acked on. Batches share its array, so elements are never overwritten.
	queue []wire.Message
	// oversized is true if the queue's array is larger than an idle link should keep.
	oversized bool
	// acked is how many messages the member has acknowledged.
	acked uint64
	// sent is the position of the next message to send on the current connection.
	sent uint64
	// maxSent is the highest value that sent has had on any connection.
	maxSent uint64

	// progressAt is when the member last acknowledged a message, or when the queue last stopped being empty.
	progressAt wire.Time
	// redialAt is when to replace the connection if there is no further progress.
	redialAt wire.Time

	// received is how many of the member's messages have been delivered.
	received uint64
	// ackSent is the latest acknowledgement that Pull has returned.
	ackSent uint64
	// ackOwed is true if Pull must return an acknowledgement even when it has no message to send.
	ackOwed bool

	// repeatStart is one more than the position at which the member's latest repeated batch began. It is zero if there
	// was none.
	repeatStart uint64
	// repeatedAt is when the member first repeated that batch, or when the repeats last caused a redial.
	repeatedAt wire.Time
}

func (l *link) push(m wire.Message) {
	if n := len(l.queue); n == cap(l.queue) {
		l.queue = append(make([]wire.Message, 0, max(minQueueCapacity, 2*n)), l.queue...)
		l.oversized = n > wire.MaxBatchMessages
	}
	l.queue = append(l.queue, m)
}

func (l *link) unsent() int { return len(l.queue) - int(l.sent-l.acked) }

// next returns as many unsent messages as fit in the window and in a batch, and counts them as sent.
func (l *link) next(window int) []wire.Message {
	start := int(l.sent - l.acked)
	end, limit := start, min(len(l.queue), window, start+wire.MaxBatchMessages)
	for bytes := 0; end < limit; end++ {
		if bytes += l.queue[end].Size(); bytes > wire.MaxBatchBytes {
			break
		}
	}
	if end == start {
		return nil
	}
	l.sent += uint64(end - start)
	l.maxSent = max(l.maxSent, l.sent)
	return l.queue[start:end:end]
}

func (l *link) acknowledge(ack uint64) {
	l.queue = l.queue[ack-l.acked:]
	l.acked, l.sent = ack, max(l.sent, ack)
	if len(l.queue) == 0 && l.oversized {
		l.queue, l.oversized = nil, false
	}
}

func (l *link) noteProgress(now wire.Time, lease time.Duration) {
	l.progressAt, l.redialAt = now, now+lease/2
}
