package background

import (
	"sync/atomic"
	"time"
)

// An Alarm calls a function at a set time, even while the program keeps every processor busy.
//
// In such a program, a goroutine that the network or a channel wakes may wait for seconds behind the busy ones. A
// goroutine that a timer starts runs next, unless another timer takes its place. So an Alarm arms a series of timers in
// advance, and the first one whose goroutine runs does the work. Set moves the whole series, so an idle program sees
// only the first timer fire.
//
// The function may therefore be called more than once for one Set, and from several goroutines at a time.
type Alarm struct {
	timers []*time.Timer
	gap    time.Duration
	made   time.Time
	due    atomic.Int64 // due is the time.Duration after made at which the first timer fires.
}

// NewAlarm returns an Alarm that is not set. It has the given number of timers, which are gap apart.
func NewAlarm(timers int, gap time.Duration, ring func()) *Alarm {
	a := &Alarm{timers: make([]*time.Timer, timers), gap: gap, made: time.Now()}
	ringIfDue := func() { // A timer's goroutine may have waited to run until after the next Set.
		if time.Since(a.made) >= time.Duration(a.due.Load()) {
			ring()
		}
	}
	for i := range a.timers {
		a.timers[i] = time.AfterFunc(time.Hour, ringIfDue)
	}
	a.Stop()
	return a
}

// Set has the function called after d, in place of any earlier setting. Calls of Set must not overlap.
func (a *Alarm) Set(d time.Duration) {
	d = min(max(d, 0), 1000*time.Hour) // The sums below must not overflow.
	a.due.Store(int64(time.Since(a.made) + d))
	// The first timer is armed last. Arming it makes the runtime put the others in order, where it would otherwise
	// wake up at their old times to do so.
	for i := len(a.timers) - 1; i >= 0; i-- {
		a.timers[i].Reset(d + time.Duration(i)*a.gap)
	}
}

// Stop cancels the calls that have not begun.
func (a *Alarm) Stop() {
	for _, timer := range a.timers {
		timer.Stop()
	}
}
