// Package pauses tells whether a process has failed to run, from how late a machine's steps come. It reads no clock.
package pauses

import (
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A Detector watches a machine whose deadlines come several times a lease. It finds a pause when the steps have been late
// by a quarter of a lease, at once or in several delays close together.
//
// One goroutine at a time may call Step and Expect. Explains is safe for concurrent use. The zero value expects no step.
type Detector struct {
	due   atomic.Int64 // due is the wire.Time of the next step, or zero if none is expected.
	ended atomic.Int64 // ended is the wire.Time at which the latest pause ended, or zero.

	last wire.Time     // last is the time of the latest step.
	debt time.Duration // debt grows while a step is late, and shrinks half as fast otherwise.
}

// Step records that the machine runs.
func (d *Detector) Step(now wire.Time, lease time.Duration) {
	late := min(d.lateness(now), now-d.last)
	d.debt = max(d.debt-(now-d.last-late)/2, 0) + late
	d.last = now
	if d.debt >= lease/4 {
		d.debt = 0
		d.ended.Store(int64(now))
	}
}

// Expect records the machine's next deadline.
func (d *Detector) Expect(deadline wire.Time) { d.due.Store(int64(deadline)) }

// Explains reports whether a pause explains the loss, at the time now, of a hold that began at the time since. It does
// if the pause is still going on, or ended during the hold and within the last lease.
func (d *Detector) Explains(since, now wire.Time, lease time.Duration) bool {
	if d.lateness(now) >= lease/4 { // This is read first, because Step writes ended before Expect writes due.
		return true
	}
	ended := wire.Time(d.ended.Load())
	return ended > since && now-ended <= lease
}

func (d *Detector) lateness(now wire.Time) time.Duration {
	if due := wire.Time(d.due.Load()); due != 0 {
		return max(now-due, 0)
	}
	return 0
}
