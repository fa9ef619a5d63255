//go:build !linux && !darwin

package clock

import "time"

// On Windows Go's monotonic clock is the interrupt time, which includes sleep. Other systems are
// assumed not to suspend: to trust the wall clock instead would let a step of it cut short the wait
// for another node's lease.
var continuous func() time.Duration
