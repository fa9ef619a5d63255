package locks

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A Meter counts what becomes of requests.
type Meter struct {
	Waiting, Held int // Waiting and Held count the requests that are in those states.

	Refusals  uint64 // Refusals counts the tries that found their name taken.
	Losses    uint64 // Losses counts the holds that ended before they were released.
	Deadlocks uint64
	Sent      uint64 // Sent counts the algorithm's messages, and those about slots. A message that is repeated counts once.
	Received  uint64
	Views     uint64

	Reasons [wire.NumLossReasons]uint64 // Reasons splits Losses by reason.

	Waits, Holds Histogram
	Loss         Loss // Loss covers the time since the meter's reader last cleared it.
}

// A Loss sums up holds that ended before they were released.
type Loss struct {
	Count  int
	Name   string          // Name is that of the first such hold.
	State  State           // State is that in which the first such hold ended.
	Reason wire.LossReason // Reason says why the first such hold ended.
}

// Begin counts a new request.
func (m *Meter) Begin() { m.Waiting++ }

// Grant counts a wait that ends in a hold.
func (m *Meter) Grant(waited time.Duration) {
	m.Waiting--
	m.Held++
	m.Waits.add(waited)
}

// Fail counts a wait that ends without a hold.
func (m *Meter) Fail(why State) {
	m.Waiting--
	switch why {
	case Refused:
		m.Refusals++
	case Deadlock:
		m.Deadlocks++
	}
}

// End counts the end of a hold.
func (m *Meter) End(name string, why State, reason wire.LossReason, lasted time.Duration) {
	m.Held--
	m.Holds.add(lasted)
	if why == Released {
		return
	}
	m.Losses++
	m.Reasons[reason]++
	if m.Loss.Count++; m.Loss.Count == 1 {
		m.Loss.Name, m.Loss.State, m.Loss.Reason = name, why, reason
	}
}

// Bounds are the upper bounds of the buckets of a Histogram.
var Bounds = [...]time.Duration{
	10 * time.Microsecond, 100 * time.Microsecond, 300 * time.Microsecond,
	time.Millisecond, 3 * time.Millisecond, 10 * time.Millisecond, 30 * time.Millisecond,
	100 * time.Millisecond, 300 * time.Millisecond, time.Second, 3 * time.Second, 10 * time.Second,
	time.Minute, 10 * time.Minute, time.Hour, wire.Never,
}

// A Histogram counts each duration under the first of Bounds that it is within.
type Histogram struct {
	Counts [len(Bounds)]uint64
	Nanos  float64
}

func (h *Histogram) add(d time.Duration) {
	i := 0
	for d > Bounds[i] {
		i++
	}
	h.Counts[i]++
	h.Nanos += float64(d)
}
