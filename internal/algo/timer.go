package algo

import "time"

// A Timer is one of the two that an algorithm can start. It runs out once, or ends with the view. It
// may do so early or late by any amount, so safety must never depend on it. An algorithm with nothing
// to do starts none.
type Timer uint8

// The timers.
const (
	Short Timer = iota // For giving up on a slow member, and for messages that wait for a batch.
	Sweep              // For finding idle names: those not used from one sweep to the next.

	NumTimers = 2
)

// Period returns how long a node lets t run.
func (t Timer) Period() time.Duration {
	return [NumTimers]time.Duration{Short: 20 * time.Millisecond, Sweep: 500 * time.Millisecond}[t]
}

// String returns the timer as one lower-case word.
func (t Timer) String() string { return [NumTimers]string{Short: "short", Sweep: "sweep"}[t] }

// Timers is a set of timers.
type Timers uint8

// Has reports whether t is in s.
func (s Timers) Has(t Timer) bool { return s>>t&1 == 1 }

// With returns s and t.
func (s Timers) With(t Timer) Timers { return s | 1<<t }

// Without returns s less t.
func (s Timers) Without(t Timer) Timers { return s &^ (1 << t) }
