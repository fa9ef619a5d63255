package system

import "time"

// A Pace scales the intervals of background traffic by the node's lease. A user who sets a long lease may have slow or
// metered links. The zero value stands for the default lease.
type Pace time.Duration

// Stretch scales d, which suits the default lease of 2 s, in proportion to the lease. The result is never shorter than
// d, and stops growing at a lease of a minute.
func (p Pace) Stretch(d time.Duration) time.Duration {
	return time.Duration(float64(d) * min(max(time.Duration(p).Seconds(), 2), 60) / 2)
}

// MaxIdle is the longest that a node sends nothing on a healthy connection. A NAT might drop one that idles longer.
const MaxIdle = 2 * time.Minute
