// Package search visits every world that some steps can reach, and finds shortest runs and fair cycles.
// It knows nothing of locks: package lab and the explorer each bring their own worlds and checks.
package search

import (
	"errors"
	"hash/maphash"
	"slices"
)

// ErrTooLarge says that a search has passed its limit.
var ErrTooLarge = errors.New("too large")

// A Search is one search through worlds W by steps S. Worlds are told apart by a 128-bit hash.
type Search[W, S comparable] struct {
	World *W  // The first world, and then the one that the functions below work on.
	Limit int // Of worlds.

	Steps func([]S) []S // Appends all that can happen next, each step once.
	Take  func(S) error // Changes the world. An error ends the search.

	// Only for FairCycle.
	Restless func() bool  // Whether it would be wrong to come back to this world for ever.
	Due      func(S) bool // Whether a step must be taken in the end, if it stays possible.

	visits []visit[S] // Every world so far, in the order of discovery.
	moves  []move[S]  // The due steps from each restless one, in the same order.
	at     int32      // The world whose steps are being taken.
}

type visit[S comparable] struct {
	parent    int32
	firstMove int32
	step      S // What led here from the parent.
}

type move[S comparable] struct {
	to   int32
	step S
}

// Run searches breadth first. If a step fails, it returns a shortest run that ends in such a step.
func (s *Search[W, S]) Run() ([]S, error) {
	low, high := maphash.MakeSeed(), maphash.MakeSeed()
	hash := func() [2]uint64 {
		return [2]uint64{maphash.Comparable(low, *s.World), maphash.Comparable(high, *s.World)}
	}
	seen := map[[2]uint64]int32{hash(): 0}
	s.visits = []visit[S]{{}}
	var steps []S
	var level, next []W
	for level = []W{*s.World}; len(level) > 0; level, next = next, level[:0] {
		for k := range level {
			*s.World = level[k]
			s.visits[s.at].firstMove = int32(len(s.moves))
			restless := s.Restless()
			steps = s.Steps(steps[:0])
			for _, step := range steps {
				*s.World = level[k]
				if err := s.Take(step); err != nil {
					return append(s.Path(s.Here()), step), err
				}
				key := hash()
				to, known := seen[key]
				if !known {
					to = int32(len(s.visits))
					seen[key], next = to, append(next, *s.World)
					s.visits = append(s.visits, visit[S]{parent: s.at, step: step})
				}
				if restless && s.Due(step) {
					s.moves = append(s.moves, move[S]{to, step})
				}
			}
			if s.at++; len(s.visits) > s.Limit {
				return nil, ErrTooLarge
			}
		}
	}
	return nil, nil
}

// Len returns how many worlds have been found.
func (s *Search[W, S]) Len() int { return len(s.visits) }

// Here returns, during a call of Steps, the number of the world.
func (s *Search[W, S]) Here() int { return int(s.at) }

// Path returns a shortest run to the world with this number.
func (s *Search[W, S]) Path(world int) (path []S) {
	for at := int32(world); at != 0; at = s.visits[at].parent {
		path = append(path, s.visits[at].step)
	}
	slices.Reverse(path)
	return path
}
