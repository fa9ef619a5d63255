package shares

import (
	"cmp"
	"slices"
)

// A band is a run of parts that the same callers can take: those from from, and below to.
type band struct {
	from, to int
	quotas   []int // By caller.
}

// bandsOf gives the callers their quotas (P2, P4). The callers are active, and the oldest is first. The order for the
// remainder does not depend on how many callers there are, so no quota rises when one joins, or falls when one goes.
func bandsOf(callers []*record) (bands []band) {
	ranked, counts := make([]int, len(callers)), make([]int, len(callers))
	for i, c := range callers {
		ranked[i], counts[i] = i, c.count
	}
	slices.SortStableFunc(ranked, func(a, b int) int { return cmp.Compare(callers[b].bid, callers[a].bid) })
	slices.Sort(counts)
	from := 0
	for _, to := range slices.Compact(counts) {
		ranked = slices.DeleteFunc(ranked, func(i int) bool { return callers[i].count < to })
		b := band{from, to, make([]int, len(callers))}
		for rank, i := range ranked {
			b.quotas[i] = (to - from + len(ranked) - 1 - rank) / len(ranked)
		}
		bands, from = append(bands, b), to
	}
	return bands
}

const nobody = -1

// assign sets owners[part] to the index of the caller that owns the part (P3). The result stays the same while the
// callers, in any order, change their claims to match it.
func (b band) assign(callers []*record, owners []int) {
	for part := b.from; part < b.to; part++ {
		owners[part] = nobody
	}
	short := slices.Clone(b.quotas)
	for i, c := range callers {
		allowed := b.quotas[i]
		for part := range c.claims.within(b.from, b.to) {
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
	for part := b.from; part < b.to; part++ {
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

// runnerOf returns the index of the caller that is to run a part (P6). The search for a substitute begins at a
// different caller for each part, so that the parts of a caller at which all fail are spread over the others.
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
