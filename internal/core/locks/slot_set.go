package locks

import (
	"iter"
	"math/bits"
)

// A SlotSet is a set of the slots of a semaphore, with one bit for each. The zero value is empty.
type SlotSet [MaxLimit / 64]uint64

// slotsBelow returns the slots that a caller with the given limit may take.
func slotsBelow(limit int) (s SlotSet) {
	for i := range s {
		s[i] = 1<<min(max(limit-64*i, 0), 64) - 1
	}
	return s
}

func (s SlotSet) empty() bool { return s == SlotSet{} }

func (s *SlotSet) set(slot int, present bool) {
	if s[slot/64] &^= 1 << (slot % 64); present {
		s[slot/64] |= 1 << (slot % 64)
	}
}

func (s SlotSet) with(other SlotSet) SlotSet {
	for i := range s {
		s[i] |= other[i]
	}
	return s
}

func (s SlotSet) without(other SlotSet) SlotSet {
	for i := range s {
		s[i] &^= other[i]
	}
	return s
}

func (s SlotSet) within(other SlotSet) SlotSet { return s.without(s.without(other)) }

// all yields the slots in rising order.
func (s SlotSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(64*i + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// firstFrom returns the lowest slot that is at least start, or else the lowest of all. It reports false if s is empty.
func (s SlotSet) firstFrom(start int) (slot int, found bool) {
	for _, part := range [...]SlotSet{s.without(slotsBelow(start)), s} {
		for slot := range part.all() {
			return slot, true
		}
	}
	return 0, false
}
