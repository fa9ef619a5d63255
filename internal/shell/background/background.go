// Package background runs work that may hang, such as a write to the program's Logger, Trace or disk.
package background

import (
	"context"
	"time"
)

// CloseTimeout is how long a node's Close waits for such work.
const CloseTimeout = time.Second

// Go starts work, and returns a channel that is closed when it is done.
func Go(work func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	return done
}

// Await waits until done is closed or the timeout passes, and reports whether done was closed.
func Await(done <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(timeout):
		return false
	}
}

// A Signal wakes one goroutine. Notifications that arrive before the goroutine wakes count as one.
type Signal chan struct{}

// NewSignal returns a Signal with no pending notification.
func NewSignal() Signal { return make(Signal, 1) }

// Notify wakes the goroutine that receives from the Signal. It never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Sleep waits for d. It returns false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
