package views

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// longAgo is earlier than any reading of the clock, by more than any timeout.
	longAgo wire.Time = -1 << 62

	// viewGap is the least time between views. A range of fences is shorter in nanoseconds, so bases
	// never outrun the wall clock, from which a cluster that has lost its memory starts again.
	viewGap = 50 * time.Millisecond

	// searchPeriod is the time between pings to an address that is being looked for.
	searchPeriod = 250 * time.Millisecond

	// slowPeriod is the same once the search has gone on for long. A healed link is still used within a second.
	slowPeriod = 500 * time.Millisecond

	// listening is how long a new process gives a running cluster to find it, before it forms another.
	listening = searchPeriod + 150*time.Millisecond

	// forgetAfter is how long an address is pinged once nothing speaks for it.
	forgetAfter = 30 * time.Second

	// faultLasts is how long a failed connection counts. The transport tries again well within it.
	faultLasts = 3 * time.Second
)

// A timing is a lease, from which the other timeouts derive. The figures are for the default, 2 s.
type timing time.Duration

func (m *Machine) timing() timing {
	if m.joined() {
		return timing(m.state.View.Lease)
	}
	return timing(m.cfg.Lease)
}

func (t timing) lease() time.Duration { return time.Duration(t) }

// period is the time between pings: 250 ms.
func (t timing) period() time.Duration { return t.lease() / 8 }

// silence is how long an answer to a ping keeps its sender heard: 750 ms.
func (t timing) silence() time.Duration { return 3 * t.period() }

// patience is how long a member is suspected before it is accused: 500 ms. In that time the others
// notice the same fault, so that they agree on who leads.
func (t timing) patience() time.Duration { return t.lease() / 4 }

// benefit is how long founders give a silent address the benefit of the doubt: 4 s.
func (t timing) benefit() time.Duration { return 2 * t.lease() }

// moment is a period for what callers wait on, and which costs nothing while idle: 250 ms, and never over 1 s.
func (t timing) moment() time.Duration { return min(t.period(), time.Second) }

// retry is the time between repeats of an urgent message: 50 ms.
func (t timing) retry() time.Duration { return t.moment() / 5 }

// outlast returns how long to wait, by this clock, to be sure that a lease has ended by any clock.
func outlast(lease time.Duration) time.Duration { return lease + wire.Margin(lease) }
