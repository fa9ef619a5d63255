package delivery

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// chunk is how many messages a queue makes room for at least, so that it seldom allocates.
const chunk = 64

// A link is what a node knows of its traffic with one member. Positions count messages from the
// start of the view: acked <= sent <= furthest <= acked + len(queue).
type link struct {
	queue    []algo.Message // Those from acked on. Batches share them, so they are never overwritten.
	swollen  bool           // The array under queue is larger than an idle link should keep.
	acked    uint64
	sent     uint64 // On this connection.
	furthest uint64 // On any.

	moved    wire.Time // When the member last took a message, or had none to take.
	redialAt wire.Time

	received uint64
	told     uint64 // The latest acknowledgement that was pulled.
	ackOwed  bool

	repeats    uint64    // One more than where the member's latest repeat began,
	repeatedAt wire.Time // and when it first began there.
}

func (l *link) push(m algo.Message) {
	if n := len(l.queue); n == cap(l.queue) {
		l.queue = append(make([]algo.Message, 0, max(chunk, 2*n)), l.queue...)
		l.swollen = n > wire.MaxBatchMessages
	}
	l.queue = append(l.queue, m)
}

func (l *link) unsent() int { return len(l.queue) - int(l.sent-l.acked) }

// next takes as many unsent messages as fit in the window and in a batch.
func (l *link) next(window int) []algo.Message {
	start := int(l.sent - l.acked)
	end, limit := start, min(len(l.queue), window, start+wire.MaxBatchMessages)
	for bytes := 0; end < limit; end++ {
		if bytes += size(&l.queue[end]); bytes > wire.MaxBatchBytes {
			break
		}
	}
	if end == start {
		return nil
	}
	l.sent += uint64(end - start)
	l.furthest = max(l.furthest, l.sent)
	return l.queue[start:end:end]
}

func (l *link) acknowledge(ack uint64) {
	l.queue = l.queue[ack-l.acked:]
	l.acked, l.sent = ack, max(l.sent, ack)
	if len(l.queue) == 0 && l.swollen {
		l.queue, l.swollen = nil, false
	}
}

func (l *link) progress(now wire.Time, lease time.Duration) {
	l.moved, l.redialAt = now, now+lease/2
}

// size is what a message counts towards wire.MaxBatchBytes.
func size(m *algo.Message) int { return len(m.Name) }
