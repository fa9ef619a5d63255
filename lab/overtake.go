package lab

import (
	"fmt"
	"slices"
)

// maxPassed is how often a waiting node may see the others enter. A case has too few entries to show that a
// node is passed over for ever, and with more of them counters grow, so that no state would come round again.
const maxPassed = 100

// overtake goes on from the world at the end of path, with nodes that ask again as soon as they leave, until
// those that wait in it have entered. It goes in rounds, each of which delivers all that was in flight.
func (c *checker) overtake(path []step) finding {
	var behind []int
	for node, p := range c.phases {
		if p == waiting {
			behind = append(behind, node)
		}
	}
	var err error
	var entries []int // How long the path was after each.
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
		case len(entries) >= maxPassed:
			shown := entries[c.Nodes]
			return finding{path: path[:shown], err: fmt.Errorf(
				"%w: node %d is still waiting when the others have entered %d times, in a run that starts like this",
				ErrStarvation, behind[0], maxPassed)}
		case round == maxPassed*4*c.Nodes:
			return finding{circling(c.phases[:]), path, nil}
		}
		each(idle, request)
		mail := c.mail
		for _, s := range mail[:c.letters] {
			take(s)
		}
		if stay++; c.letters == 0 && err == nil {
			err = deadlock(c.phases[:])
		}
		if c.letters == 0 || stay >= 2*c.Nodes { // A holder stays until the others' requests have got round.
			each(inside, release)
			stay = 0
		}
	}
	return finding{err: err, path: path}
}
