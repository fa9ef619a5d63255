package lan

import "time"

// RFC 6762, section 5.2: the first two queries are at least a second apart, and each gap is at least twice the one
// before, until it reaches an hour.
const (
	firstGap   = time.Second
	longestGap = time.Hour
)

// A backoff spaces the queries on one address. The zero value allows a query at once.
type backoff struct {
	last time.Time     // last is when the latest query was sent.
	gap  time.Duration // gap is the least time from last to the next query. It is zero if that query begins a series.
}

// take reports whether a query may be sent now, and if so counts it as sent.
func (b *backoff) take(now time.Time) bool {
	waited := now.Sub(b.last)
	if waited < max(b.gap, firstGap) {
		return false
	}
	if b.gap == 0 {
		b.gap = firstGap
	} else {
		b.gap = min(2*waited, longestGap)
	}
	b.last = now
	return true
}

// restart begins a new series, because the network has changed. Queries stay at least a second apart.
func (b *backoff) restart() { b.gap = 0 }
