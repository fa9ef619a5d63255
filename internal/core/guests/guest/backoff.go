package guest

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

const (
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 2 * time.Second
)

// A backoff spaces a guest's attempts to find a host, to spare a cluster that is in trouble. A round is one attempt for
// each address. Attempts within a round follow at once, and the pause after each failed round doubles. The zero value
// allows an attempt.
type backoff struct {
	failures int       // failures counts the sessions in a row that were given up.
	until    wire.Time // until is the earliest time for the next attempt.
}

// fail counts a session that was given up. Addrs is the number of known addresses.
func (b *backoff) fail(e *env, addrs int) {
	b.failures++
	if round := max(addrs, 2); b.failures%round == 0 {
		pause := min(firstBackoff<<min(b.failures/round-1, 8), maxBackoff, e.lease/2)
		b.until = e.now + pause/2 + time.Duration(e.rand.Int64N(int64(pause/2)))
	}
}

// stretch returns how long to stay with a new host that cannot grant. That is base, doubled for each of the first three
// rounds that have failed.
func (b *backoff) stretch(base time.Duration, addrs int) time.Duration {
	return base << min(b.failures/addrs, 3)
}
