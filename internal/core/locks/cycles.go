package locks

import (
	"cmp"
	"iter"
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
)

// A wait is a waiting request of any member, as a search sees it.
type wait struct {
	WaitItem
	member int
	keeps  []KeptItem
}

// findCycles returns cycles, each of which begins with its victim. Without the victims, no wait is stuck.
//
// It adds the waits to a graph in an order on which all members agree. A victim is a wait that completes a deadlock among
// those before it, so members that see the same cycle choose the same victim. Waits that are not nested come first. They take
// their names in one order, and so complete no deadlock.
func findCycles(waits []*wait) (cycles [][]*wait) {
	slices.SortFunc(waits, func(a, b *wait) int {
		switch {
		case a.Nested == b.Nested:
			return cmp.Or(cmp.Compare(a.Ticket, b.Ticket), cmp.Compare(a.member, b.member))
		case a.Nested:
			return 1
		default:
			return -1
		}
	})
	g := graph{}
	for _, w := range waits {
		g.add(w)
		if stuck := g.stuck(w); stuck[w] {
			cycles = append(cycles, g.cycle(w, stuck))
			g.removeLast(w)
		}
	}
	return cycles
}

// A graph says which waits keep each key.
type graph map[string][]keeper

type keeper struct {
	*wait
	keptAs algo.Mode
}

func (g graph) add(w *wait) {
	for _, c := range w.keeps {
		g[c.Key] = append(g[c.Key], keeper{w, c.Mode})
	}
}

func (g graph) removeLast(w *wait) {
	for _, c := range w.keeps {
		g[c.Key] = g[c.Key][:len(g[c.Key])-1]
	}
}

// alternatives yields the keys of which any one would end a wait. That is the key itself if limit is zero. Otherwise it is each
// slot of the semaphore with the key's name.
func alternatives(key string, limit int) iter.Seq[string] {
	return func(yield func(string) bool) {
		if limit == 0 {
			yield(key)
		}
		for slot := 0; slot < limit && yield(slotKey(nameOf(key), slot)); {
			slot++
		}
	}
}

// reach searches breadth first for the allowed waits that first waits for, directly or not. It returns first and those waits
// in the order of the search, and the wait from which it reached each. That includes first itself if it is in a cycle.
func (g graph) reach(first *wait, allowed func(*wait) bool) (order []*wait, from map[*wait]*wait) {
	order, from = []*wait{first}, map[*wait]*wait{}
	for i := 0; i < len(order); i++ {
		w := order[i]
		for key := range alternatives(w.Key, w.Limit) {
			if len(g[key]) == 0 {
				break // One alternative is free, so the others do not matter.
			}
			for _, k := range g[key] {
				if from[k.wait] == nil && k.keptAs.Conflicts(w.Mode) && allowed(k.wait) {
					if from[k.wait] = w; k.wait != first {
						order = append(order, k.wait)
					}
				}
			}
		}
	}
	return order, from
}

// stuck returns the waits that can never end, among those that w reaches. It assumes that all are stuck, and then strikes out
// those that can proceed until no more can. The graph had no stuck wait before w was added, so it has one only if w reaches
// itself.
func (g graph) stuck(w *wait) map[*wait]bool {
	order, from := g.reach(w, func(*wait) bool { return true })
	if from[w] == nil {
		return nil
	}
	stuck := map[*wait]bool{}
	for _, v := range order {
		stuck[v] = true
	}
	for changed := true; changed; {
		changed = false
		for _, v := range slices.Backward(order) {
			if stuck[v] && g.canProceed(v, stuck) {
				stuck[v], changed = false, true
			}
		}
	}
	return stuck
}

func (g graph) canProceed(w *wait, stuck map[*wait]bool) bool {
	for key := range alternatives(w.Key, w.Limit) {
		if !slices.ContainsFunc(g[key], func(k keeper) bool { return stuck[k.wait] && k.keptAs.Conflicts(w.Mode) }) {
			return true
		}
	}
	return false
}

// cycle returns a shortest path from a victim back to itself through stuck waits.
func (g graph) cycle(victim *wait, stuck map[*wait]bool) []*wait {
	_, from := g.reach(victim, func(w *wait) bool { return stuck[w] })
	cycle := []*wait{victim}
	for w := from[victim]; w != victim; w = from[w] {
		cycle = append(cycle, w)
	}
	slices.Reverse(cycle[1:])
	return cycle
}
