// Package lamport is the logical clock of Lamport's "Time, Clocks, and the Ordering of Events in a
// Distributed System" (1978), and the total order that it gives.
//
// If one event can have caused another, the first event has the lower time. Both lock algorithms use this order to
// decide which request is older. A fence is derived from the time of its grant.
package lamport

// A Clock counts events. The zero value is a clock at time 0. It is not safe for concurrent use.
type Clock struct{ now uint64 }

// Now returns the time of the latest event.
func (c *Clock) Now() uint64 { return c.now }

// Tick records a local event and returns its time.
func (c *Clock) Tick() uint64 {
	c.now++
	return c.now
}

// Observe records the arrival of a message that was sent at the given time.
func (c *Clock) Observe(sent uint64) { c.now = max(c.now, sent) + 1 }

// A Stamp is a time and the node whose clock gave it. No two events have the same Stamp.
type Stamp struct {
	Time uint64
	Node int
}

// Before reports whether s comes first in the total order: by time, and then by node.
func (s Stamp) Before(t Stamp) bool {
	return s.Time < t.Time || s.Time == t.Time && s.Node < t.Node
}
