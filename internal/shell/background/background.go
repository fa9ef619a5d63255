// Package background runs work that may hang, such as a write to the host's Logger, Trace or disk.
package background

import "time"

// Patience is how long Close waits for such work.
const Patience = time.Second

// Go starts work, and returns a channel that is closed when it is done.
func Go(work func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	return done
}

// Await reports whether done was closed in time.
func Await(done <-chan struct{}, patience time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(patience):
		return false
	}
}

// A Bell wakes one goroutine. Rings that come before it has woken count as one.
type Bell chan struct{}

// NewBell returns a Bell that has not rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
