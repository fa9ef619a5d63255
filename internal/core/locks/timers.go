package locks

import (
	"container/heap"

	"github.com/peerlock/peerlock/internal/wire"
)

type timer struct {
	at    wire.Time
	index int // In the heap, or -1.
	run   func()
}

// timers is a heap, earliest first. A plain lock never needs one.
type timers []*timer

func (ts *timers) start(at wire.Time, run func()) *timer {
	t := &timer{at: at, run: run}
	heap.Push(ts, t)
	return t
}

func (ts *timers) stop(t *timer) {
	if t != nil && t.index >= 0 {
		heap.Remove(ts, t.index)
	}
}

func (ts *timers) next() wire.Time {
	if len(*ts) == 0 {
		return wire.Never
	}
	return (*ts)[0].at
}

func (ts *timers) fire(now wire.Time) {
	for ts.next() <= now {
		heap.Pop(ts).(*timer).run()
	}
}

func (ts *timers) Len() int { return len(*ts) }

func (ts *timers) Less(i, j int) bool { return (*ts)[i].at < (*ts)[j].at }

func (ts *timers) Swap(i, j int) {
	s := *ts
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (ts *timers) Push(x any) {
	t := x.(*timer)
	t.index = len(*ts)
	*ts = append(*ts, t)
}

func (ts *timers) Pop() any {
	s, n := *ts, len(*ts)-1
	t := s[n]
	s[n], *ts, t.index = nil, s[:n], -1
	return t
}

// arm sets a request's timer. It needs just one: to bound its wait, its hold, or its lingering.
func (m *Machine) arm(r *Request, at wire.Time, run func()) {
	m.disarm(r)
	r.extras().timer = m.timers.start(at, run)
}

func (m *Machine) disarm(r *Request) {
	if r.more != nil {
		m.timers.stop(r.more.timer)
		r.more.timer = nil
	}
}
