package modelcheck

import (
	"math"
	"slices"
)

// FairCycle looks for a violation of liveness, after a Run that did not fail. A violation is a cycle of fair steps
// through states that need progress, in which no fair step stays enabled without being taken. FairCycle returns a
// shortest path to such a cycle and the cycle itself, or nil if there is none. It finds the strongly connected
// components with Tarjan's algorithm.
func (s *Search[W, S]) FairCycle() (path, cycle []S) {
	const finished = math.MaxInt32
	rank := make([]int32, len(s.visits)) // A state's rank is its position on the stack, from 1. Zero means unvisited.
	var stack, found []int32
	nearest := int32(math.MaxInt32)

	var descend func(at int32) (lowest int32)
	descend = func(at int32) int32 {
		stack = append(stack, at)
		rank[at] = int32(len(stack))
		lowest := rank[at]
		for _, m := range s.edgesFrom(at) {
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
	return s.Path(int(nearest)), s.cycleThrough(found)
}

// fair reports whether a component contains a fair cycle. It does if each step that is enabled in all its states can be
// taken somewhere without leaving it.
func (s *Search[W, S]) fair(component []int32, within func(int32) bool) bool {
	edges := s.edgesFrom(component[0])
	for _, required := range edges {
		if !slices.ContainsFunc(component, func(w int32) bool {
			to, enabled := s.follow(w, required.step)
			return !enabled || within(to)
		}) {
			return false
		}
	}
	return slices.ContainsFunc(edges, func(m edge[S]) bool { return within(m.to) })
}

// cycleThrough returns a cycle from the first state of a fair component, which must be sorted. For each fair step that
// is enabled in that state, the cycle either takes the step or passes a state where it is disabled.
func (s *Search[W, S]) cycleThrough(component []int32) (cycle []S) {
	start := component[0]
	at, pending := start, slices.Clone(s.edgesFrom(start))
	satisfies := func(m, required edge[S]) bool {
		_, enabled := s.follow(m.to, required.step)
		return m.step == required.step || !enabled
	}
	for len(pending) > 0 || at != start {
		for _, m := range s.shortestWalk(at, component, func(m edge[S]) bool {
			return len(pending) > 0 && satisfies(m, pending[0]) || len(pending) == 0 && m.to == start
		}) {
			at, cycle = m.to, append(cycle, m.step)
			pending = slices.DeleteFunc(pending, func(required edge[S]) bool { return satisfies(m, required) })
		}
	}
	return cycle
}

// shortestWalk returns a shortest sequence of edges within a component that ends with a wanted edge.
func (s *Search[W, S]) shortestWalk(from int32, component []int32, wanted func(edge[S]) bool) []edge[S] {
	routes := map[int32][]edge[S]{from: nil}
	for queue := []int32{from}; ; queue = queue[1:] {
		for _, m := range s.edgesFrom(queue[0]) {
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

// follow returns the state to which a fair step leads, and whether that step is enabled.
func (s *Search[W, S]) follow(from int32, step S) (to int32, enabled bool) {
	for _, m := range s.edgesFrom(from) {
		if m.step == step {
			return m.to, true
		}
	}
	return 0, false
}

func (s *Search[W, S]) edgesFrom(at int32) []edge[S] {
	if int(at) == len(s.visits)-1 {
		return s.edges[s.visits[at].firstEdge:]
	}
	return s.edges[s.visits[at].firstEdge:s.visits[at+1].firstEdge]
}
