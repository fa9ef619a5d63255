//go:build !linux && !darwin

package clock

import "time"

// continuous is nil on these systems. On Windows, Go's monotonic clock is the interrupt time, which already includes
// sleep. Other systems are assumed not to suspend. Trusting the wall clock would be unsafe, because a step forward
// would shorten the wait for another node's lease to end.
var continuous func() time.Duration
