// Package timers has the timers of a pure machine. It reads no clock: the machine says what time it is.
package timers

import (
	"container/heap"

	"github.com/peerlock/peerlock/internal/wire"
)

// A Timer is one entry of an Queue.
type Timer struct {
	at    wire.Time
	index int // index is the position in the heap, or -1 once the timer has run or been stopped.
	run   func()
}

// At returns the time for which the timer was started.
func (t *Timer) At() wire.Time { return t.at }

// A Queue runs functions when it is told that their time has come. The zero value is empty.
type Queue struct{ timers timers }

// Start returns a timer that calls run at the given time.
func (a *Queue) Start(at wire.Time, run func()) *Timer {
	t := &Timer{at: at, run: run}
	heap.Push(&a.timers, t)
	return t
}

// Stop cancels a timer. It does nothing if the timer is nil or has run.
func (a *Queue) Stop(t *Timer) {
	if t != nil && t.index >= 0 {
		heap.Remove(&a.timers, t.index)
	}
}

// Next returns when Fire next has work, or wire.Never.
func (a *Queue) Next() wire.Time {
	if len(a.timers) == 0 {
		return wire.Never
	}
	return a.timers[0].at
}

// Fire runs what is due, earliest first.
func (a *Queue) Fire(now wire.Time) {
	for a.Next() <= now {
		heap.Pop(&a.timers).(*Timer).run()
	}
}

// FireSome is like Fire, but runs at most limit timers. It reports whether more are due.
func (a *Queue) FireSome(now wire.Time, limit int) bool {
	for ; limit > 0 && a.Next() <= now; limit-- {
		heap.Pop(&a.timers).(*Timer).run()
	}
	return a.Next() <= now
}

type timers []*Timer

func (ts *timers) Len() int { return len(*ts) }

func (ts *timers) Less(i, j int) bool { return (*ts)[i].at < (*ts)[j].at }

func (ts *timers) Swap(i, j int) {
	s := *ts
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (ts *timers) Push(x any) {
	t := x.(*Timer)
	t.index = len(*ts)
	*ts = append(*ts, t)
}

func (ts *timers) Pop() any {
	s, n := *ts, len(*ts)-1
	t := s[n]
	s[n], *ts, t.index = nil, s[:n], -1
	return t
}
