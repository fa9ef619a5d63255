package lab

import (
	"fmt"
	"math"
	"slices"
)

// maxSteps bounds a measurement.
const maxSteps = 1_000_000

// A Cost is the mean price of one entry, where every message takes one delay and nothing else takes time.
type Cost struct {
	Messages float64
	Delays   float64
}

// Measure returns what an entry costs among 2 to 32 nodes, after each has entered once.
//
// Alone, one node asks at a time, and each follows each other node equally often. Delays run from the request
// to the entry. Messages are infinite if they do not stop when nobody asks.
//
// Busy, every node asks again as soon as it leaves, and stays inside until the messages in flight have
// arrived. Delays run from one node's leaving to the next one's entry.
func Measure(a Algorithm, nodes int) (alone, busy Cost, err error) {
	for _, m := range []struct {
		cost    *Cost
		measure func(*Run) Cost
	}{{&alone, (*Run).alone}, {&busy, (*Run).busy}} {
		r := Start(a, nodes)
		if r.err == nil {
			*m.cost = m.measure(r)
		}
		if r.err != nil {
			return Cost{}, Cost{}, &runError{r}
		}
	}
	return alone, busy, nil
}

// A runError is the error of a run, with its story.
type runError struct{ run *Run }

func (e *runError) Error() string { return e.run.String() }
func (e *runError) Unwrap() error { return e.run.err }

func (r *Run) alone() (c Cost) {
	n, quiet := len(r.phases), true
	turn := func(node int) Cost {
		before := r.sent
		r.Request(node)
		delays := r.await()
		r.Release(node)
		quiet = r.settle()
		return Cost{float64(r.sent - before), float64(delays)}
	}
	for node := range n {
		turn(node)
	}
	for last := range n {
		for ahead := 1; ahead < n; ahead++ {
			turn(last)
			t := turn((last + ahead) % n)
			c = Cost{c.Messages + t.Messages, c.Delays + t.Delays}
		}
	}
	if !quiet {
		c.Messages = math.Inf(1)
	}
	return Cost{c.Messages / float64(n*(n-1)), c.Delays / float64(n*(n-1))}
}

func (r *Run) busy() Cost {
	n := len(r.phases)
	for node := range n {
		r.Request(node)
	}
	r.await()
	r.settle()
	lap := func() (delays int) {
		for range n {
			node := slices.Index(r.phases, inside)
			r.Release(node)
			r.Request(node)
			delays += r.await()
			r.settle()
		}
		return delays
	}
	lap()
	before := r.sent
	delays := lap() + lap()
	return Cost{float64(r.sent-before) / float64(2*n), float64(delays) / float64(2*n)}
}

// await lets time pass until a node is inside, and returns how many delays that took.
func (r *Run) await() (delays int) {
	for ; r.err == nil && !slices.Contains(r.phases, inside); delays++ {
		switch {
		case len(r.mail) == 0:
			r.err = deadlock(r.phases)
		case delays == maxPassed*len(r.phases):
			r.err = circling(r.phases)
		default:
			r.delay()
		}
	}
	return delays
}

// settle lets time pass until no message is in flight, and reports whether that came about within a few laps.
func (r *Run) settle() bool {
	for i := 0; i < 4*len(r.phases) && len(r.mail) > 0; i++ {
		r.delay()
	}
	return len(r.mail) == 0
}

// delay delivers all that is in flight.
func (r *Run) delay() {
	for left := len(r.mail); left > 0 && r.err == nil; left-- {
		if r.step(deliver, r.mail[0].to, 0); r.err == nil && (len(r.events) > maxSteps || len(r.mail) > maxNodes*maxSends) {
			r.err = fmt.Errorf("too large: %d messages have been sent: look for ones that multiply", r.sent)
		}
	}
}
