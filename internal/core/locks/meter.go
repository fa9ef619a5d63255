package locks

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A Meter counts what becomes of requests.
type Meter struct {
	Waiting, Held int // Requests, now.

	Refusals  uint64 // Tries that found their name taken.
	Losses    uint64 // Holds that ended before they were released.
	Deadlocks uint64
	Sent      uint64 // Messages, each once however often it is repeated.
	Received  uint64
	Views     uint64

	Waits, Holds Histogram
	Loss         Loss // Since its reader last cleared it.
}

// A Loss sums up holds that have ended before they were released.
type Loss struct {
	Count int
	Name  string // Of the first.
	Why   State
}

// Meter returns the machine's own meter.
func (m *Machine) Meter() *Meter { return &m.meter }

// Begin counts a new request.
func (m *Meter) Begin() { m.Waiting++ }

// Grant counts a wait that ends in a hold.
func (m *Meter) Grant(waited time.Duration) {
	m.Waiting--
	m.Held++
	m.Waits.add(waited)
}

// Fail counts a wait that ends without one.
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
func (m *Meter) End(name string, why State, lasted time.Duration) {
	m.Held--
	m.Holds.add(lasted)
	if why == Released {
		return
	}
	m.Losses++
	if m.Loss.Count++; m.Loss.Count == 1 {
		m.Loss.Name, m.Loss.Why = name, why
	}
}

// Bounds are those of a Histogram.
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
