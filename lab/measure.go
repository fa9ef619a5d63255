package lab

import (
	"fmt"
	"math"
	"slices"
)

// maxSteps limits the steps of a measurement.
const maxSteps = 1_000_000

// A Cost is the mean cost of one entry. Every message takes one unit of delay, and nothing else takes time.
type Cost struct {
	Messages float64
	Delays   float64
}

// Measure returns what an entry costs among 2 to 32 nodes, after each node has entered once.
//
// For the cost alone, one node requests at a time, and each node follows each other node equally often. Delays are
// counted from the request to the entry. Messages is infinite if messages keep flowing when no node is requesting.
//
// For the cost busy, every node requests again as soon as it leaves, and stays inside until the messages in flight have
// arrived. Delays are counted from one node's exit to the next node's entry.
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

// A runError is the error of a run. Its text includes the run's transcript.
type runError struct{ run *Run }

func (e *runError) Error() string { return e.run.String() }
func (e *runError) Unwrap() error { return e.run.err }

func (r *Run) alone() (c Cost) {
	n, settled := len(r.phases), true
	turn := func(node int) Cost {
		before := r.sent
		r.Request(node)
		delays := r.await()
		r.Release(node)
		settled = r.settle()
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
	if !settled {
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
		case len(r.network) == 0:
			r.err = deadlock(r.phases)
		case delays == maxOvertakes*len(r.phases):
			r.err = livelock(r.phases)
		default:
			r.delay()
		}
	}
	return delays
}

// settle lets time pass until no message is in flight. It reports false if that takes more than four delays per node.
func (r *Run) settle() bool {
	for i := 0; i < 4*len(r.phases) && len(r.network) > 0; i++ {
		r.delay()
	}
	return len(r.network) == 0
}

// delay lets one unit of time pass, by delivering every message that is in flight.
func (r *Run) delay() {
	for left := len(r.network); left > 0 && r.err == nil; left-- {
		if r.step(deliver, r.network[0].to, 0); r.err == nil && (len(r.events) > maxSteps || len(r.network) > maxNodes*maxSends) {
			r.err = fmt.Errorf("too large: %d messages have been sent: look for ones that multiply", r.sent)
		}
	}
}
