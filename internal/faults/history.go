package faults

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
	Fence       int64
	From, Until time.Duration
}

func (h Hold) String() string {
	verb := "held"
	if h.Shared {
		verb = "shared"
	}
	return fmt.Sprintf("%s %s %q from %v until %v with fence %d", h.Node, verb, h.Name, h.From, h.Until, h.Fence)
}

// Check returns an error if two conflicting holds overlap, or if the later of them does not have
// the higher fence. The history may be in any order.
func Check(history []Hold) error {
	history = slices.SortedFunc(slices.Values(history), func(a, b Hold) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.From, b.From), cmp.Compare(a.Fence, b.Fence))
	})
	var writer, readers []Hold // The name's last writer, if any, and the readers since.
	for i, h := range history {
		if h.Fence <= 0 {
			return fmt.Errorf("a fence is not positive: %v", h)
		}
		if i > 0 && h.Name != history[i-1].Name {
			writer, readers = nil, nil
		}
		rivals := writer
		if h.Shared {
			readers = append(readers, h)
		} else {
			rivals = slices.Concat(writer, readers)
			writer, readers = []Hold{h}, nil
		}
		for _, earlier := range rivals {
			if h.From < earlier.Until {
				return fmt.Errorf("holds overlap:\n%v\n%v", earlier, h)
			}
			if h.Fence <= earlier.Fence {
				return fmt.Errorf("a fence did not rise:\n%v\n%v", earlier, h)
			}
		}
	}
	return nil
}
