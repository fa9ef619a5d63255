package shares

import (
	"cmp"
	"slices"
)

// A partRange is a range of parts that the same callers can run. A share has one range if all callers have the same
// count, and one more for each further count.
type partRange struct {
	from, to int   // The range includes from and excludes to.
	quotas   []int // quotas has each caller's quota in this range.
}

// rangesOf divides the parts into ranges, and gives each caller a quota in each range (P2, P4). The callers must be
// active, and sorted with the oldest first.
//
// The order in which callers get the remainder does not depend on how many callers there are. So no quota rises when
// a caller joins, and none falls when a caller leaves.
func rangesOf(callers []*record) (ranges []partRange) {
	ranked, counts := make([]int, len(callers)), make([]int, len(callers))
	for i, c := range callers {
		ranked[i], counts[i] = i, c.count
	}
	slices.SortStableFunc(ranked, func(a, b int) int { return cmp.Compare(callers[b].priority, callers[a].priority) })
	slices.Sort(counts)
	from := 0
	for _, to := range slices.Compact(counts) {
		ranked = slices.DeleteFunc(ranked, func(i int) bool { return callers[i].count < to })
		r := partRange{from, to, make([]int, len(callers))}
		for rank, i := range ranked {
			r.quotas[i] = (to - from + len(ranked) - 1 - rank) / len(ranked)
		}
		ranges, from = append(ranges, r), to
	}
	return ranges
}

const nobody = -1

// assign sets owners[part] to the index of the caller that owns the part, for each part of the range (P3). The callers
// then update their records to match the result. In whatever order they do so, the result stays the same.
func (r partRange) assign(callers []*record, owners []int) {
	for part := r.from; part < r.to; part++ {
		owners[part] = nobody
	}
	short := slices.Clone(r.quotas)
	for i, c := range callers {
		allowed := r.quotas[i]
		for part := range c.owns.within(r.from, r.to) {
			if allowed--; allowed < 0 {
				break
			}
			if owners[part] == nobody {
				owners[part] = i
				short[i]--
			}
		}
	}
	taker := 0
	for part := r.from; part < r.to; part++ {
		if owners[part] != nobody {
			continue
		}
		for short[taker] == 0 {
			taker++
		}
		owners[part] = taker
		short[taker]--
	}
}

// runnerOf returns the index of the caller that is to run a part. That is the owner, unless the owner avoids the part
// (P6). The search for a substitute begins at a different caller for each part. So if all parts fail at one caller,
// they are spread evenly over the others.
func runnerOf(part, owner int, callers []*record) int {
	if !callers[owner].avoids.has(part) {
		return owner
	}
	others := len(callers) - 1
	for k := range others {
		i := (owner + 1 + (part+k)%others) % len(callers)
		if part < callers[i].count && !callers[i].avoids.has(part) {
			return i
		}
	}
	return owner
}
