package shares

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// A set is a set of parts. Its spans are sorted, and there is a gap between each two of them.
type set []span

// A span is the parts from first to last, both included.
type span struct{ first, last int }

// add adds a part, which must be higher than every part in the set.
func (s *set) add(part int) {
	if n := len(*s); n > 0 && (*s)[n-1].last == part-1 {
		(*s)[n-1].last = part
		return
	}
	*s = append(*s, span{part, part})
}

func (s set) has(part int) bool {
	i, _ := slices.BinarySearchFunc(s, part, func(r span, part int) int { return r.last - part })
	return i < len(s) && s[i].first <= part
}

// within yields, in rising order, the parts that are at least from and below to.
func (s set) within(from, to int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, r := range s {
			for part := max(r.first, from); part <= r.last && part < to; part++ {
				if !yield(part) {
					return
				}
			}
		}
	}
}

// String returns a text such as "0-21,40".
func (s set) String() string {
	spans := make([]string, len(s))
	for i, r := range s {
		if spans[i] = strconv.Itoa(r.first); r.last > r.first {
			spans[i] += "-" + strconv.Itoa(r.last)
		}
	}
	return strings.Join(spans, ",")
}

// parseSet reads what String wrote. Every part must be below count.
func parseSet(text string, count int) (s set, err error) {
	if text == "" {
		return nil, nil
	}
	least := 0
	for field := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(field, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.Atoi(from)
		last, errLast := strconv.Atoi(to)
		inOrder := least <= first && first <= last && last < count
		if errFirst != nil || errLast != nil || !inOrder {
			return nil, fmt.Errorf("%q is not a rising span of parts below %d", field, count)
		}
		s, least = append(s, span{first, last}), last+2
	}
	return s, nil
}
