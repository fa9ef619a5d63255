package locks

import (
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// cycleLifetime is for how long an overview shows a deadlock after it has been broken.
const cycleLifetime = time.Hour

// A cycleLog keeps the last MaxCycles deadlocks that failed a wait of this node. A deadlock is broken too soon for anyone
// to see it while it lasts. The zero value is empty.
type cycleLog struct{ cycles []loggedCycle } // cycles begins with the newest.

type loggedCycle struct {
	CycleItem
	at wire.Time
}

// add records a deadlock. One that recurs replaces its earlier record, so that it does not push the others out.
func (c *cycleLog) add(now wire.Time, links []Link) {
	item := CycleItem{Length: len(links), Links: slices.Clone(firstOf(links, MaxCycleLinks))}
	c.cycles = slices.DeleteFunc(c.cycles, func(old loggedCycle) bool { return slices.Equal(old.Links, item.Links) })
	c.cycles = slices.Insert(firstOf(c.cycles, MaxCycles-1), 0, loggedCycle{item, now})
}

// recent returns the deadlocks of the last cycleLifetime that involve a name with the prefix.
func (c *cycleLog) recent(now wire.Time, prefix string) (items []CycleItem) {
	for _, cycle := range c.cycles {
		cycle.Age = now - cycle.at
		if cycle.Age < cycleLifetime && slices.ContainsFunc(cycle.Links, func(l Link) bool { return strings.HasPrefix(l.Wants, prefix) }) {
			items = append(items, cycle.CycleItem)
		}
	}
	return items
}
