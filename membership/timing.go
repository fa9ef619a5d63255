package membership

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// longAgo is earlier than any reading of the clock, by more than any timeout.
	longAgo wire.Time = -1 << 62

	// viewGap is the least time between views. A range of fences is shorter than this in nanoseconds, so fence
	// bases never outrun the wall clock, from which a cluster that has lost its memory starts again.
	viewGap = 50 * time.Millisecond

	// searchPeriod is the time between pings to an address that does not answer.
	searchPeriod = 250 * time.Millisecond

	// slowSearchPeriod replaces searchPeriod after two leases. A healed link is still used within a second.
	slowSearchPeriod = 500 * time.Millisecond

	// meetingTime is how long nodes that can reach each other take to find out, however short their lease is.
	meetingTime = searchPeriod + 150*time.Millisecond

	// forgetAfter is how long an address is pinged once nothing refers to it any more.
	forgetAfter = 30 * time.Second

	// faultLasts is how long a failed connection counts. The transport tries again well within it.
	faultLasts = 3 * time.Second
)

// A timing is a lease, from which the other timeouts derive. The figures below are for the default of 2 s.
type timing time.Duration

func (t timing) lease() time.Duration { return time.Duration(t) }

// pingPeriod is the time between pings: 250 ms.
func (t timing) pingPeriod() time.Duration { return t.lease() / 8 }

// answerTimeout is how long a peer counts as heard after it has answered a ping: 750 ms.
func (t timing) answerTimeout() time.Duration { return 3 * t.pingPeriod() }

// suspicionTimeout is how long a member is suspected before it is accused: 500 ms. In that time the others
// notice the same fault, so that they agree on who leads.
func (t timing) suspicionTimeout() time.Duration { return t.lease() / 4 }

// shortWait is a ping period, but never over a second, for steps that callers wait on: 250 ms.
func (t timing) shortWait() time.Duration { return min(t.pingPeriod(), time.Second) }

// resendPeriod is the time between repeats of an urgent message: 50 ms.
func (t timing) resendPeriod() time.Duration { return t.shortWait() / 5 }

// retryPeriod is the time between pings by datagram to a peer whose answer is overdue: 62 ms. So a dozen of them must
// be lost in a row before the peer is no longer heard.
func (t timing) retryPeriod() time.Duration { return t.lease() / 32 }

// slowMemory is how long a stream counts as slow after an answer was late on it: 10 s.
func (t timing) slowMemory() time.Duration { return 5 * t.lease() }

// streamTimeout is how long datagrams alone keep a member in touch: 30 s.
func (t timing) streamTimeout() time.Duration { return 15 * t.lease() }

// outlast returns how long to wait, by this clock, to be sure that a lease has ended by any clock.
func outlast(lease time.Duration) time.Duration { return lease + wire.Margin(lease) }

// A schedule holds the current time, and says when the machine has to look at its state again.
type schedule struct {
	now   wire.Time
	wake  wire.Time // When time alone next changes something.
	dirty bool      // Something has changed since the last look.
}

// wakeAt has the machine look again at time t, if that is still to come.
func (s *schedule) wakeAt(t wire.Time) {
	if s.now < t {
		s.wake = min(s.wake, t)
	}
}

// await reports whether time t has come, and if not has the machine look again then.
func (s *schedule) await(t wire.Time) bool {
	s.wakeAt(t)
	return s.now >= t
}

// A stopwatch measures for how long a condition has held without a break. Its zero value is stopped.
type stopwatch struct {
	running bool
	since   wire.Time
}

// held notes whether the condition holds now, and reports whether it has held for the whole span.
func (w *stopwatch) held(s *schedule, holds bool, span time.Duration) bool {
	if holds && !w.running {
		w.since = s.now
	}
	w.running = holds
	return holds && s.await(w.since+span)
}
