// Package history checks that a record of holds keeps the lock's promises: exclusion, the limits
// of semaphores, and rising fences.
//
// Processes write down their holds by a shared clock, and pass them to [Check]. Within one process,
// a [Recorder] makes the history, and needs no clock.
package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// A Hold is a span of time throughout which a node was certain of a name. From was read after the
// grant, and Until before a call of Err that returned nil. So the span is never longer than the
// truth, wherever the process was frozen.
type Hold struct {
	Node, Name  string
	Shared      bool
	Limit       int // What the caller gave for a semaphore, and 0 for a lock.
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

// A subject is what holds compete for. A semaphore has nothing to do with the lock of its name.
type subject struct {
	name      string
	semaphore bool
}

func (h Hold) subject() subject { return subject{h.Name, h.Limit > 0} }

// Check returns an error if two conflicting holds overlap, if the later of them does not have the
// higher fence, or if a semaphore has more holders than places. The history may be in any order.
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

// past is as much of one subject's history as a later hold can be at odds with.
type past struct {
	writer, readers []Hold // The last writer, if any, and the readers since.
	inside          []Hold // Those who have a place at the semaphore.
}

func (p *past) add(h Hold) error {
	var rivals []Hold
	if h.Shared {
		rivals, p.readers = p.writer, append(p.readers, h)
	} else if h.Limit <= 1 { // A semaphore of one place is a lock.
		rivals = slices.Concat(p.writer, p.readers)
		p.writer, p.readers = []Hold{h}, nil
	}
	for _, earlier := range rivals {
		if h.From < earlier.Until {
			return fmt.Errorf("holds overlap:\n%v\n%v", earlier, h)
		}
		if h.Fence <= earlier.Fence {
			return fmt.Errorf("a fence did not rise:\n%v\n%v", earlier, h)
		}
	}
	if h.Limit > 0 {
		return p.seat(h)
	}
	return nil
}

// seat checks that all who are inside fit, each in one of the first places up to its own limit.
func (p *past) seat(h Hold) error {
	p.inside = append(slices.DeleteFunc(p.inside, func(earlier Hold) bool { return earlier.Until <= h.From }), h)
	slices.SortStableFunc(p.inside, func(a, b Hold) int { return cmp.Compare(a.Limit, b.Limit) })
	for taken, next := range p.inside {
		if taken >= next.Limit {
			return fmt.Errorf("a semaphore has %d holders in %d places: %v", taken+1, next.Limit, p.inside[:taken+1])
		}
	}
	return nil
}
