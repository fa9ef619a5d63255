package driver

import (
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// maxObstacleQueries is how many names a node asks about at a time for its errors. On a guest, those questions count towards
// the limit on its calls.
const maxObstacleQueries = 1024

// A target is the lock of a name, or its semaphore.
type target struct {
	name      string
	semaphore bool
}

// An Obstacle is the oldest of the requests that keep a node from a name.
type Obstacle struct {
	locks.Entry
	Others int           // Others counts the rest of those requests.
	Age    time.Duration // Age is how long ago the Entry was reported.
}

// An ObstacleQuery finds out which requests keep this node from one target. All calls for that target share it, so it has
// at most one inspection in flight. For waits at a lock, a watch also follows the holders up to the deadline.
type ObstacleQuery struct {
	target
	node  *Node
	users int
	watch *subscription // watch is nil until a wait at a lock joins the query.

	inspection *locks.Query  // inspection is the latest that was started, or nil.
	answered   chan struct{} // answered is closed when that inspection has its report.
	report     *locks.Report // report is that of the latest inspection that has one, or nil.
	reportedAt wire.Time
}

// QueryObstacles starts or joins an ObstacleQuery, which the caller must stop. It returns nil if too many are running. With
// follow, the query keeps track of the holders of a lock.
func (n *Node) QueryObstacles(name string, semaphore, follow bool) *ObstacleQuery {
	n.Enter()
	defer n.Exit()
	t := target{name, semaphore}
	q := n.obstacles[t]
	if q == nil {
		if len(n.obstacles) >= maxObstacleQueries {
			return nil
		}
		q = &ObstacleQuery{target: t, node: n}
		n.obstacles[t] = q
	}
	if follow && !semaphore && q.watch == nil {
		q.watch = n.watches.join(n, name)
	}
	q.users++
	return q
}

// KnownObstacle returns what a running ObstacleQuery knows, or nil. It asks nobody.
func (n *Node) KnownObstacle(name string, semaphore bool) *Obstacle {
	n.Enter()
	defer n.Exit()
	if q := n.obstacles[target{name, semaphore}]; q != nil {
		return q.obstacle()
	}
	return nil
}

// Inspect asks the members for the obstacles, unless the watch shows a holder, an inspection is in flight, or the latest
// report is younger than maxAge. It returns a channel that is closed once there is an answer, or nil if there is one already.
func (q *ObstacleQuery) Inspect(maxAge time.Duration) <-chan struct{} {
	n := q.node
	n.Enter()
	defer n.Exit()
	switch {
	case len(q.holders()) > 0:
		return nil
	case q.inspection != nil && q.inspection.Report() == nil:
		return q.answered
	case q.report != nil && n.Time-q.reportedAt < maxAge:
		return nil
	}
	q.inspection, q.answered = &locks.Query{Observer: q, Scope: locks.LockObstacles}, make(chan struct{})
	if q.semaphore {
		q.inspection.Scope = locks.SemaphoreObstacles
	}
	n.Locks.Inspect(q.inspection, q.name, locks.InspectTimeout)
	return q.answered
}

func (q *ObstacleQuery) holders() []locks.Entry {
	if q.watch == nil || q.watch.query.Report() == nil {
		return nil
	}
	return q.watch.query.Report().Entries
}

// Changed implements locks.Observer.
func (q *ObstacleQuery) Changed() {
	q.report, q.reportedAt = q.inspection.Report(), q.node.Time
	close(q.answered)
}

// Stop leaves the query, and ends it if no other call shares it. It returns the obstacle, or nil if none is known.
func (q *ObstacleQuery) Stop() *Obstacle {
	n := q.node
	n.Enter()
	defer n.Exit()
	known := q.obstacle()
	if q.users--; q.users > 0 {
		return known
	}
	if q.watch != nil {
		q.watch.leave()
	}
	if q.inspection != nil {
		n.Locks.EndQuery(q.inspection)
	}
	delete(n.obstacles, q.target)
	return known
}

func (q *ObstacleQuery) obstacle() *Obstacle {
	if holders := q.holders(); len(holders) > 0 {
		return &Obstacle{Entry: holders[len(holders)-1], Others: len(holders) - 1, Age: q.node.Time - q.watch.latest.Load().at}
	}
	if q.report == nil || len(q.report.Entries) == 0 {
		return nil
	}
	return &Obstacle{Entry: q.report.Entries[0], Others: q.report.Others, Age: q.node.Time - q.reportedAt}
}
