//go:build exercise

package clocks

import (
	"testing"

	"github.com/peerlock/peerlock/lab"
)

func TestLock(t *testing.T) {
	check := func(c lab.Case) {
		if err := lab.Check(Algorithm, c); err != nil {
			t.Fatal(err)
		}
	}
	check(lab.Case{Nodes: 2, Entries: 2})
	checkClock(t)
	check(lab.Case{Nodes: 2, Entries: 3})
}

// checkClock tests the clock's promise itself, since a wrong clock can be lucky in a few short runs.
func checkClock(t *testing.T) {
	times := []int{1, 2, 5, 1_000_000}
	for _, kind := range []string{"request", "ack", "release"} {
		for _, before := range append(times, 0) {
			for _, sent := range times {
				m := message{kind, sent}
				if after := clockAfter(t, before, m); after <= before || after <= sent {
					t.Fatalf("clock: a node at time %d gets %v, and is then at time %d. Which events can have caused that one?", before, m, after)
				}
			}
		}
	}
}

// clockAfter returns the time of a node that was at the given time and has received m.
func clockAfter(t *testing.T, before int, m message) (after int) {
	run := lab.Start(lab.Define(func(env lab.Env[message]) lab.Node[message] {
		n := newNode(env)
		if env.Self == 0 {
			n.clock = before
			n.Receive(1, m)
			after = n.clock
		}
		return n
	}), 2)
	if err := run.Err(); err != nil {
		t.Fatal(err)
	}
	return after
}
