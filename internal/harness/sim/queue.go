package sim

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// An event is something that will happen. The events of a process wait while it is paused, and are dropped if it dies.
type event struct {
	to      *process      // to is nil for an event of the world.
	do      func()        // do is nil for a message or an alarm.
	control *wire.Control // An alarm has neither a control nor a batch.
	batch   *wire.Batch
}

// A queue is a heap of events, ordered by time and then by when they were scheduled. It is the simulator's hot spot, so
// it avoids container/heap, which would allocate for every entry.
type queue struct {
	entries []entry
	pushed  uint64
}

type entry struct {
	at    time.Duration
	order uint64
	event
}

func (e *entry) before(other *entry) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

func (q *queue) push(at time.Duration, ev event) {
	q.pushed++
	e := entry{at, q.pushed, ev}
	i := len(q.entries)
	q.entries = append(q.entries, e)
	for ; i > 0 && e.before(&q.entries[(i-1)/2]); i = (i - 1) / 2 {
		q.entries[i] = q.entries[(i-1)/2]
	}
	q.entries[i] = e
}

// popUntil removes the first event, unless it is later than limit.
func (q *queue) popUntil(limit time.Duration) (entry, bool) {
	if len(q.entries) == 0 || q.entries[0].at > limit {
		return entry{}, false
	}
	size := len(q.entries) - 1
	first, last := q.entries[0], q.entries[size]
	i := 0
	for child := 1; child < size; child = 2*i + 1 {
		if child+1 < size && q.entries[child+1].before(&q.entries[child]) {
			child++
		}
		if !q.entries[child].before(&last) {
			break
		}
		q.entries[i], i = q.entries[child], child
	}
	q.entries[i] = last
	q.entries = q.entries[:size]
	return first, true
}
