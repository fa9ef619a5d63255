package lab

import (
	"fmt"
	"slices"
)

// maxOvertakes is how often other nodes may enter while one node waits. The exhaustive search cannot show that a node
// is overtaken for ever. A case has too few entries for that, and with more entries the nodes' counters grow, so no
// state repeats.
const maxOvertakes = 100

// overtake tests whether the nodes that are waiting at the end of path can be overtaken indefinitely. It continues the
// run until they have all entered, while every node requests again as soon as it leaves. Each round delivers all the
// messages in flight.
func (c *checker) overtake(path []step) finding {
	var behind []int
	for node, p := range c.phases {
		if p == waiting {
			behind = append(behind, node)
		}
	}
	var err error
	var entries []int // This holds the length of the path after each exit.
	take := func(s step) {
		if err != nil {
			return
		}
		path, err = append(path, s), c.takeInTime(s)
		if c.phases[s.node()] == inside {
			behind = slices.DeleteFunc(behind, func(node int) bool { return node == s.node() })
		}
		if s.action() == release {
			entries = append(entries, len(path))
		}
	}
	each := func(p phase, a action) {
		for node := range c.Nodes {
			if c.phases[node] == p {
				take(stepOf(a, 0, node, 0))
			}
		}
	}
	for round, stay := 0, 0; len(behind) > 0 && err == nil; round++ {
		switch {
		case len(entries) >= maxOvertakes:
			shown := entries[c.Nodes]
			return finding{path: path[:shown], err: fmt.Errorf(
				"%w: node %d is still waiting when the others have entered %d times, in a run that starts like this",
				ErrStarvation, behind[0], maxOvertakes)}
		case round == maxOvertakes*4*c.Nodes:
			return finding{livelock(c.phases[:]), path, nil}
		}
		each(idle, request)
		network := c.network
		for _, s := range network[:c.inFlight] {
			take(s)
		}
		if stay++; c.inFlight == 0 && err == nil {
			err = deadlock(c.phases[:])
		}
		if c.inFlight == 0 || stay >= 2*c.Nodes { // A holder stays until the other requests have arrived.
			each(inside, release)
			stay = 0
		}
	}
	return finding{err: err, path: path}
}
