package host

import "time"

// A Pace is a node's lease, taken as a measure of its links: whoever sets a long one may have slow or
// metered ones. Zero is the default.
type Pace time.Duration

// Stretch returns what stands, at this pace, for a time that suits the default lease of 2 s. It is never
// shorter, and stops growing at a lease of a minute.
func (p Pace) Stretch(d time.Duration) time.Duration {
	return time.Duration(float64(d) * min(max(time.Duration(p).Seconds(), 2), 60) / 2)
}

// MaxQuiet is the longest that a node leaves a healthy connection silent, lest a NAT forget it.
const MaxQuiet = 2 * time.Minute
