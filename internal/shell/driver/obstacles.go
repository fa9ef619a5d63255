package driver

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// maxObstacleQueries is how many names a node asks about at a time for the text of its errors.
	maxObstacleQueries = 64
	// inspectionMaxAge is how long one inspection serves the waits that share an ObstacleQuery.
	inspectionMaxAge = 250 * time.Millisecond

	// An inspection lists every waiter and counts towards a guest's limits, so the text of an error is worth only a few.
	// A node makes a burst of inspectionBurst, and then one each inspectionInterval.
	inspectionBurst    = 8
	inspectionInterval = 100 * time.Millisecond
)

// A target is the lock of a name, or its semaphore.
type target struct {
	name      string
	semaphore bool
}

// obstacleQueries has a node's running ObstacleQueries, and limits the rate of their inspections. It is used within a step.
type obstacleQueries struct {
	byTarget map[target]*ObstacleQuery
	// paidUntil is when the inspections so far would have ended if each took inspectionInterval.
	paidUntil wire.Time
}

// allowInspection reports whether the rate allows another inspection, and counts it if so.
func (o *obstacleQueries) allowInspection(now wire.Time) bool {
	if o.paidUntil-now >= inspectionBurst*inspectionInterval {
		return false
	}
	o.paidUntil = max(o.paidUntil, now) + inspectionInterval
	return true
}

// An ObstacleQuery finds out which requests keep this node from one target. All waits for that target share it. A watch
// follows the holders of a lock. An inspection adds what a watch does not show: the holders of a semaphore, and what keeps a
// name taken without a hold.
type ObstacleQuery struct {
	target
	node  *Node
	users int
	watch *Watch // watch is nil for a semaphore.

	inspection *locks.Query  // inspection is the latest that was started, or nil.
	entries    []locks.Entry // entries is from the latest inspection that was answered.
	answeredAt wire.Time
}

// QueryObstacles starts or joins an ObstacleQuery, which the caller must stop. It returns nil if too many are running.
func (n *Node) QueryObstacles(name string, semaphore bool) *ObstacleQuery {
	n.Enter()
	defer n.Exit()
	t := target{name, semaphore}
	q := n.obstacles.byTarget[t]
	if q == nil {
		if len(n.obstacles.byTarget) >= maxObstacleQueries {
			return nil
		}
		q = &ObstacleQuery{target: t, node: n}
		if !semaphore {
			q.watch = n.watch(name)
		}
		n.obstacles.byTarget[t] = q
	}
	q.users++
	return q
}

// Inspect starts an inspection of the name. It does nothing if the obstacles are known or being asked for, or if the node has
// inspected too often.
func (q *ObstacleQuery) Inspect() {
	n := q.node
	n.Enter()
	defer n.Exit()
	switch {
	case len(q.holders()) > 0:
	case q.inspection != nil && (q.inspection.Report() == nil || n.Time-q.answeredAt <= inspectionMaxAge):
	case n.obstacles.allowInspection(n.Time):
		q.inspection = &locks.Query{Observer: q}
		n.Locks.Inspect(q.inspection, q.name, locks.InspectTimeout)
	default:
		q.entries = nil
	}
}

func (q *ObstacleQuery) holders() []locks.Entry {
	if q.watch == nil || q.watch.query.Report() == nil {
		return nil
	}
	return q.watch.query.Report().Entries
}

// Changed implements locks.Observer.
func (q *ObstacleQuery) Changed() {
	q.entries, q.answeredAt = q.inspection.Report().Entries, q.node.Time
}

// Obstacles returns the requests that keep this node from the target, and the age of that information. They all have the same
// state, and the oldest is last.
func (q *ObstacleQuery) Obstacles() ([]locks.Entry, time.Duration) {
	n := q.node
	n.Enter()
	defer n.Exit()
	if holders := q.holders(); len(holders) > 0 {
		return holders, n.Time - q.watch.at
	}
	states := []locks.EntryState{locks.Blocks, locks.Reserves} // The watch, which is more recent, shows that a lock has no holder.
	if q.semaphore {
		states = []locks.EntryState{locks.Blocks, locks.Holds}
	}
	for _, state := range states {
		entries := slices.DeleteFunc(slices.Clone(q.entries), func(e locks.Entry) bool {
			node, _ := e.Who()
			blocksOthers := e.State == locks.Blocks && node != n.Name
			return e.Semaphore != q.semaphore || e.State != state || blocksOthers
		})
		if len(entries) > 0 {
			return entries, n.Time - q.answeredAt
		}
	}
	return nil, 0
}

// Stop leaves the query, and ends it if no other wait shares it.
func (q *ObstacleQuery) Stop() {
	n := q.node
	n.Enter()
	defer n.Exit()
	if q.users--; q.users == 0 {
		if q.watch != nil {
			n.Locks.EndQuery(&q.watch.query)
		}
		if q.inspection != nil {
			n.Locks.EndQuery(q.inspection)
		}
		delete(n.obstacles.byTarget, q.target)
	}
}
