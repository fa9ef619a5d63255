// Package history checks a record of holds for mutual exclusion, the limits of semaphores, and rising fences.
//
// Separate processes record their holds by a shared clock, and pass them to [Check]. Within one process, a [Recorder]
// makes the history without a clock.
package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// A Hold is a span of time throughout which a node was certain that it held a name. From is read after the grant. Until
// is read before a call of Err that returned nil. So the span is never longer than the real hold, even if the process
// was paused.
type Hold struct {
	Node, Name  string
	Shared      bool
	Limit       int // Limit is the caller's limit for a semaphore, and 0 for a lock.
	Fence       int64
	From, Until time.Duration
}

func (h Hold) String() string {
	verb := "held"
	if h.Shared {
		verb = "shared"
	} else if h.Limit > 0 {
		verb = fmt.Sprintf("had one of %d places at", h.Limit)
	}
	return fmt.Sprintf("%s %s %q from %v until %v with fence %d", h.Node, verb, h.Name, h.From, h.Until, h.Fence)
}

// A subject is what holds compete for. A semaphore is independent of the lock with the same name.
type subject struct {
	name      string
	semaphore bool
}

func (h Hold) subject() subject { return subject{h.Name, h.Limit > 0} }

// Check returns an error if two conflicting holds overlap, or if the later one does not have the higher fence. It also
// returns an error if a semaphore has more holders than slots. The history may be in any order.
func Check(history []Hold) error {
	seen := map[subject]*past{}
	for _, h := range slices.SortedFunc(slices.Values(history), func(a, b Hold) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Fence, b.Fence))
	}) {
		if h.Fence <= 0 {
			return fmt.Errorf("a fence is not positive: %v", h)
		}
		if seen[h.subject()] == nil {
			seen[h.subject()] = &past{}
		}
		if err := seen[h.subject()].add(h); err != nil {
			return err
		}
	}
	return nil
}

// past is the part of one subject's history that a later hold can conflict with.
type past struct {
	writer, readers []Hold // These are the last writer, if any, and the readers since.
	inside          []Hold // inside holds the current holders of the semaphore.
}

func (p *past) add(h Hold) error {
	var conflicting []Hold
	if h.Shared {
		conflicting, p.readers = p.writer, append(p.readers, h)
	} else if h.Limit <= 1 { // A semaphore with one slot is a lock.
		conflicting = slices.Concat(p.writer, p.readers)
		p.writer, p.readers = []Hold{h}, nil
	}
	for _, earlier := range conflicting {
		if h.From < earlier.Until {
			return fmt.Errorf("holds overlap:\n%v\n%v", earlier, h)
		}
		if h.Fence <= earlier.Fence {
			return fmt.Errorf("a fence did not rise:\n%v\n%v", earlier, h)
		}
	}
	if h.Limit > 0 {
		return p.checkSlots(h)
	}
	return nil
}

// checkSlots checks that each current holder can have its own slot, with a number below that holder's limit.
func (p *past) checkSlots(h Hold) error {
	p.inside = append(slices.DeleteFunc(p.inside, func(earlier Hold) bool { return earlier.Until <= h.From }), h)
	slices.SortStableFunc(p.inside, func(a, b Hold) int { return cmp.Compare(a.Limit, b.Limit) })
	for taken, next := range p.inside {
		if taken >= next.Limit {
			return fmt.Errorf("a semaphore has %d holders in %d places: %v", taken+1, next.Limit, p.inside[:taken+1])
		}
	}
	return nil
}
