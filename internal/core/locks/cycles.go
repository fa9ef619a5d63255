package locks

import (
	"cmp"
	"iter"
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
)

// A wait is a waiting request of any member, as a search sees it.
type wait struct {
	member int
	id     uint64 // Of its ticket.
	key    string
	mode   algo.Mode
	limit  int  // It needs any one of this many slots, if key is a gate.
	nested bool // It has a Within.
	keeps  []algo.Claim
	guest  string
}

// findCycles returns cycles, each beginning with its victim. Without the victims no wait is stuck.
//
// It takes the waits in an order on which all members agree, and a victim is one that completes a
// deadlock among those before it. So members that see the same cycle choose the same victim. Waits
// that are not nested come first: they take names in one order, and so complete none.
func findCycles(waits []*wait) (cycles [][]*wait) {
	slices.SortFunc(waits, func(a, b *wait) int {
		switch {
		case a.nested == b.nested:
			return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.member, b.member))
		case a.nested:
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
	as algo.Mode
}

func (g graph) add(w *wait) {
	for _, c := range w.keeps {
		g[c.Name] = append(g[c.Name], keeper{w, c.Mode})
	}
}

func (g graph) removeLast(w *wait) {
	for _, c := range w.keeps {
		g[c.Name] = g[c.Name][:len(g[c.Name])-1]
	}
}

// choices yields the keys of which any one would end a wait.
func (w *wait) choices() iter.Seq[string] {
	return func(yield func(string) bool) {
		if w.limit == 0 {
			yield(w.key)
		}
		for slot := 0; slot < w.limit && yield(slotKey(nameOf(w.key), slot)); {
			slot++
		}
	}
}

// reach returns the waits that first waits for, directly or not, nearest first and after itself. It
// also returns from which wait it came to each, and to first if it did. It passes only those allowed.
func (g graph) reach(first *wait, allowed func(*wait) bool) (order []*wait, from map[*wait]*wait) {
	order, from = []*wait{first}, map[*wait]*wait{}
	for i := 0; i < len(order); i++ {
		w := order[i]
		for key := range w.choices() {
			if len(g[key]) == 0 {
				break // It has a way out, so what else it waits for does not matter.
			}
			for _, k := range g[key] {
				if from[k.wait] == nil && k.as.Conflicts(w.mode) && allowed(k.wait) {
					if from[k.wait] = w; k.wait != first {
						order = append(order, k.wait)
					}
				}
			}
		}
	}
	return order, from
}

// stuck returns the waits that can never end, among those that w reaches. It supposes that all are
// stuck, and strikes out those with a way out until none has. The graph had no stuck wait before w
// was added, so it has one now only if w reaches itself.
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
			if stuck[v] && g.hasWayOut(v, stuck) {
				stuck[v], changed = false, true
			}
		}
	}
	return stuck
}

func (g graph) hasWayOut(w *wait, stuck map[*wait]bool) bool {
	for key := range w.choices() {
		if !slices.ContainsFunc(g[key], func(k keeper) bool { return stuck[k.wait] && k.as.Conflicts(w.mode) }) {
			return true
		}
	}
	return false
}

// cycle returns a shortest way from a victim back to itself through stuck waits.
func (g graph) cycle(victim *wait, stuck map[*wait]bool) []*wait {
	_, from := g.reach(victim, func(w *wait) bool { return stuck[w] })
	cycle := []*wait{victim}
	for w := from[victim]; w != victim; w = from[w] {
		cycle = append(cycle, w)
	}
	slices.Reverse(cycle[1:])
	return cycle
}
