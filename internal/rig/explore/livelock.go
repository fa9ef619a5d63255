package explore

import (
	"errors"
	"math"
)

// findLivelock looks for messages that go round for ever although no link or timer is neglected. Only
// deliveries and ticks can form a cycle, so it finds the strongly connected components of those, by
// Tarjan's algorithm.
func (r *run) findLivelock() error {
	const finished = math.MaxInt32
	rank := make([]int32, len(r.visits)) // The place on the stack, from 1.
	var stack []int32
	found := int32(-1)

	var descend func(at int32) (lowest int32)
	descend = func(at int32) int32 {
		stack = append(stack, at)
		rank[at] = int32(len(stack))
		lowest := rank[at]
		for _, m := range r.movesFrom(at) {
			if rank[m.to] == 0 {
				lowest = min(lowest, descend(m.to))
			} else {
				lowest = min(lowest, rank[m.to])
			}
		}
		if lowest < rank[at] {
			return lowest
		}
		component := stack[lowest-1:]
		alwaysEnabled, taken := ^uint64(0), uint64(0)
		for _, w := range component {
			alwaysEnabled &= r.visits[w].enabled
			for _, m := range r.movesFrom(w) {
				if rank[m.to] != finished {
					taken |= 1 << m.link
				}
			}
		}
		if taken != 0 && alwaysEnabled&^taken == 0 && found < 0 {
			found = at
		}
		for _, w := range component {
			rank[w] = finished
		}
		stack = stack[:lowest-1]
		return finished
	}

	for at := range int32(len(r.visits)) {
		if rank[at] == 0 {
			descend(at)
		}
	}
	if found >= 0 {
		return r.tell(errors.New("progress: from here, messages can go round for ever"), r.pathTo(found))
	}
	return nil
}

func (r *run) movesFrom(at int32) []move {
	if int(at) == len(r.visits)-1 {
		return r.moves[r.visits[at].firstMove:]
	}
	return r.moves[r.visits[at].firstMove:r.visits[at+1].firstMove]
}
