// Package modelcheck is an explicit-state model checker. It visits every reachable state, and finds shortest
// counterexamples and fair cycles. It knows nothing about locks: package lab and the explorer each supply their own
// states and checks.
package modelcheck

import (
	"errors"
	"hash/maphash"
	"slices"
)

// ErrTooLarge says that a search has passed its limit.
var ErrTooLarge = errors.New("too large")

// A Search explores the states of type W that are reachable by steps of type S. It compares states by a 128-bit hash.
type Search[W, S comparable] struct {
	// State holds the initial state. During Run it holds the state that the functions below work on.
	State *W
	// Limit is the largest number of states to visit.
	Limit int

	// Steps appends each step that is enabled in State, once.
	Steps func([]S) []S
	// Take applies a step to State. An error ends the search.
	Take func(S) error

	// NeedsProgress reports whether it would be wrong to return to State for ever. Only FairCycle depends on it.
	NeedsProgress func() bool
	// Fair reports whether a step must eventually be taken if it stays enabled. Only FairCycle depends on it.
	Fair func(S) bool

	visits []visit[S] // visits has an element for each state, in the order of discovery.
	edges  []edge[S]  // edges holds the fair steps from each state that needs progress, in the same order.
	at     int32      // at is the number of the state whose steps are being taken.
}

type visit[S comparable] struct {
	parent    int32
	firstEdge int32
	step      S // step leads from the parent to this state.
}

type edge[S comparable] struct {
	to   int32
	step S
}

// Run searches breadth first. If a step fails, Run returns its error and a shortest path that ends with a failing step.
func (s *Search[W, S]) Run() ([]S, error) {
	low, high := maphash.MakeSeed(), maphash.MakeSeed()
	hash := func() [2]uint64 {
		return [2]uint64{maphash.Comparable(low, *s.State), maphash.Comparable(high, *s.State)}
	}
	seen := map[[2]uint64]int32{hash(): 0}
	s.visits = []visit[S]{{}}
	var steps []S
	var level, next []W
	for level = []W{*s.State}; len(level) > 0; level, next = next, level[:0] {
		for k := range level {
			*s.State = level[k]
			s.visits[s.at].firstEdge = int32(len(s.edges))
			needsProgress := s.NeedsProgress()
			steps = s.Steps(steps[:0])
			for _, step := range steps {
				*s.State = level[k]
				if err := s.Take(step); err != nil {
					return append(s.Path(s.Current()), step), err
				}
				key := hash()
				to, known := seen[key]
				if !known {
					to = int32(len(s.visits))
					seen[key], next = to, append(next, *s.State)
					s.visits = append(s.visits, visit[S]{parent: s.at, step: step})
				}
				if needsProgress && s.Fair(step) {
					s.edges = append(s.edges, edge[S]{to, step})
				}
			}
			if s.at++; len(s.visits) > s.Limit {
				return nil, ErrTooLarge
			}
		}
	}
	return nil, nil
}

// Len returns how many states have been found.
func (s *Search[W, S]) Len() int { return len(s.visits) }

// Current returns the number of the state that is being expanded. It is meant to be called from Steps.
func (s *Search[W, S]) Current() int { return int(s.at) }

// Path returns a shortest path to the state with the given number.
func (s *Search[W, S]) Path(state int) (path []S) {
	for at := int32(state); at != 0; at = s.visits[at].parent {
		path = append(path, s.visits[at].step)
	}
	slices.Reverse(path)
	return path
}
