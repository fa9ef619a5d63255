package search

import (
	"math"
	"slices"
)

// FairCycle looks, after a Run that has not failed, for due steps that can go round for ever through restless
// worlds although none is neglected. It returns a shortest run to such a cycle, and the cycle, or nil.
// It finds the strongly connected components by Tarjan's algorithm.
func (s *Search[W, S]) FairCycle() (path, cycle []S) {
	const finished = math.MaxInt32
	rank := make([]int32, len(s.visits)) // The place on the stack, from 1.
	var stack, found []int32
	nearest := int32(math.MaxInt32)

	var descend func(at int32) (lowest int32)
	descend = func(at int32) int32 {
		stack = append(stack, at)
		rank[at] = int32(len(stack))
		lowest := rank[at]
		for _, m := range s.movesFrom(at) {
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
		if first := slices.Min(component); first < nearest && s.fair(component, func(w int32) bool { return rank[w] != finished }) {
			nearest, found = first, slices.Clone(component)
		}
		for _, w := range component {
			rank[w] = finished
		}
		stack = stack[:lowest-1]
		return finished
	}

	for at := range int32(len(s.visits)) {
		if rank[at] == 0 {
			descend(at)
		}
	}
	if found == nil {
		return nil, nil
	}
	slices.Sort(found)
	return s.Path(int(nearest)), s.tour(found)
}

// fair reports whether each step that is possible all through a component can be taken within it.
func (s *Search[W, S]) fair(component []int32, within func(int32) bool) bool {
	moves := s.movesFrom(component[0])
	for _, due := range moves {
		if !slices.ContainsFunc(component, func(w int32) bool {
			to, possible := s.follow(w, due.step)
			return !possible || within(to)
		}) {
			return false
		}
	}
	return slices.ContainsFunc(moves, func(m move[S]) bool { return within(m.to) })
}

// tour returns a cycle from the first world of a fair component, which is sorted. It takes each step that
// is due there, or passes a world where that is not possible.
func (s *Search[W, S]) tour(component []int32) (cycle []S) {
	start := component[0]
	at, owed := start, slices.Clone(s.movesFrom(start))
	pays := func(m, due move[S]) bool {
		_, possible := s.follow(m.to, due.step)
		return m.step == due.step || !possible
	}
	for len(owed) > 0 || at != start {
		for _, m := range s.walk(at, component, func(m move[S]) bool {
			return len(owed) > 0 && pays(m, owed[0]) || len(owed) == 0 && m.to == start
		}) {
			at, cycle = m.to, append(cycle, m.step)
			owed = slices.DeleteFunc(owed, func(due move[S]) bool { return pays(m, due) })
		}
	}
	return cycle
}

// walk returns the fewest moves within a component that end in a wanted one.
func (s *Search[W, S]) walk(from int32, component []int32, wanted func(move[S]) bool) []move[S] {
	routes := map[int32][]move[S]{from: nil}
	for queue := []int32{from}; ; queue = queue[1:] {
		for _, m := range s.movesFrom(queue[0]) {
			if _, within := slices.BinarySearch(component, m.to); !within {
				continue
			}
			route := append(slices.Clip(routes[queue[0]]), m)
			if wanted(m) {
				return route
			}
			if _, known := routes[m.to]; !known {
				routes[m.to], queue = route, append(queue, m.to)
			}
		}
	}
}

func (s *Search[W, S]) follow(from int32, step S) (to int32, possible bool) {
	for _, m := range s.movesFrom(from) {
		if m.step == step {
			return m.to, true
		}
	}
	return 0, false
}

func (s *Search[W, S]) movesFrom(at int32) []move[S] {
	if int(at) == len(s.visits)-1 {
		return s.moves[s.visits[at].firstMove:]
	}
	return s.moves[s.visits[at].firstMove:s.visits[at+1].firstMove]
}
