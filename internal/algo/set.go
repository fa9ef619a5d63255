package algo

import (
	"iter"
	"math/bits"
)

// MaxMembers is the size of the largest view, and of a Set.
const MaxMembers = 64

// A Set holds members of one view, by index.
type Set uint64

// Everyone returns the set of all the members of a view of the given size.
func Everyone(size int) Set { return 1<<size - 1 }

// Has reports whether member i is in s.
func (s Set) Has(i int) bool { return s>>i&1 == 1 }

// With returns s and member i.
func (s Set) With(i int) Set { return s | 1<<i }

// Without returns s less member i.
func (s Set) Without(i int) Set { return s &^ (1 << i) }

// Len returns the number of members in s.
func (s Set) Len() int { return bits.OnesCount64(uint64(s)) }

// First returns the lowest index in s, which must not be empty.
func (s Set) First() int { return bits.TrailingZeros64(uint64(s)) }

// All yields the members of s in rising order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := s; rest != 0; rest &= rest - 1 {
			if !yield(rest.First()) {
				return
			}
		}
	}
}
