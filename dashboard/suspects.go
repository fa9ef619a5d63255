package dashboard

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/mutex"
)

const (
	// suspectAge is how long each wait of a cycle must have lasted. The cluster breaks the deadlocks that it sees far sooner.
	suspectAge  = 5 * time.Second
	maxSuspects = 4
)

// suspectedDeadlocks returns cycles in which each node has long waited for a name that the next one holds, and began to
// wait while it had its own. The cluster cannot see such a deadlock unless its holds come from Do. The cycles are only
// suspect, because a node's hold and its wait may belong to different goroutines.
func suspectedDeadlocks(locks []mutex.LockSummary, now time.Time) (cycles []mutex.Deadlock) {
	g := waitGraph{holders: map[string][]mutex.Claim{}, waits: map[string][]mutex.Claim{}, visited: map[string]bool{}}
	for _, l := range locks {
		for _, c := range l.Claims {
			switch {
			case c.Semaphore:
			case c.State != "waiting":
				g.holders[c.Name] = append(g.holders[c.Name], c)
			case now.Sub(c.Since) >= suspectAge:
				g.waits[c.Node] = append(g.waits[c.Node], c)
			}
		}
	}
	for _, l := range locks {
		if cycle := g.search([]string{l.Name}, nil); cycle != nil && len(cycles) < maxSuspects {
			latest := slices.MaxFunc(cycle, func(a, b mutex.Claim) int { return a.Since.Compare(b.Since) })
			cycles = append(cycles, mutex.Deadlock{At: latest.Since, Length: len(cycle), Waits: cycle})
		}
	}
	return cycles
}

// A waitGraph has an edge from one name to another if a holder of the first waits for the second.
type waitGraph struct {
	holders map[string][]mutex.Claim // holders is indexed by name.
	waits   map[string][]mutex.Claim // waits is indexed by node.
	visited map[string]bool
}

// search goes depth first from the last of names, and returns the first cycle that it finds. Wait i of path leads from
// name i to the next.
func (g waitGraph) search(names []string, path []mutex.Claim) []mutex.Claim {
	name := names[len(names)-1]
	if start := slices.Index(names, name); start < len(path) {
		return path[start:]
	}
	if g.visited[name] {
		return nil
	}
	g.visited[name] = true
	for _, holder := range g.holders[name] {
		for _, wait := range g.waits[holder.Node] {
			if wait.Name == name || wait.Since.Before(holder.Since) {
				continue
			}
			if cycle := g.search(append(names, wait.Name), append(path, wait)); cycle != nil {
				return cycle
			}
		}
	}
	return nil
}
