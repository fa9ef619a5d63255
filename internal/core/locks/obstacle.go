package locks

import (
	"cmp"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/queries"
)

// A Scope says which requests an inspection reports. The numbers are part of the wire format.
//
// An obstacle is a request that keeps this node's callers from a name. A report of obstacles has only the oldest one as an
// entry, and counts the rest in Report.Others. So its size does not depend on how many requests hold or wait.
type Scope uint8

// The scopes of a Query.
const (
	AllRequests        Scope = iota // The report lists every holder and waiter.
	LockObstacles                   // The report has the obstacles at the lock of the name.
	SemaphoreObstacles              // The report has the obstacles at the semaphore of the name.
)

// findObstacle asks the members for their obstacles, unless this node knows the answer. Once a member has named an
// obstacle, the rest get as much time again as that took.
func (in *inspector) findObstacle(q *Query, question ObstacleQuestion, timeout time.Duration) {
	found := &Report{Alone: in.view == nil}
	found.addObstacles(in.memberName(in.self), in.obstacles(question, true))
	if len(found.Entries) == 0 && !question.Semaphore {
		in.addWindows(found, ListQuestion{Name: question.Name})
	}
	if found.hasSoleObstacle() {
		q.Answer(found)
		return
	}
	began := in.now
	query := &queries.Query{Question: func(int) queries.Question { return question }}
	combine := func() *Report {
		r := &Report{Alone: in.view == nil, Entries: slices.Clone(found.Entries), Others: found.Others}
		for member, a := range query.Answers {
			r.addObstacles(in.memberName(member), a)
		}
		return r
	}
	query.Waiting = func() {
		if r := combine(); r.hasSoleObstacle() {
			in.client.Finish(query)
		} else if len(r.Entries) > 0 && !query.Shortened() {
			in.client.Shorten(query, in.now+(in.now-began)+bystanderTimeout)
		}
	}
	query.Done = func() { q.Answer(combine()) }
	q.end = func() { in.client.Finish(query) }
	in.client.Start(query, timeout)
}

// obstacles answers with this node's foremost obstacle. A lost hold keeps out only local callers, so it counts only if the
// asker is local.
func (in *inspector) obstacles(q ObstacleQuestion, localAsker bool) (a queries.Answer) {
	locks := []*lock{in.table.find(lockKey(q.Name))}
	if q.Semaphore {
		locks = in.slots.locksOf(q.Name)
	}
	var found ObstacleItem
	for _, l := range locks {
		if l == nil {
			continue
		}
		for t := l.holders.first; t != nil; t = t.next {
			if state := t.entryState(); state != Waits && (state != Blocks || localAsker) {
				found.merge(ObstacleItem{Oldest: in.item(t, state), Count: 1})
			}
		}
	}
	if found.Count > 0 {
		a.Items = []queries.Item{found}
	}
	return a
}

// obstacleRank orders the states of obstacles. A report counts only the obstacles of the lowest rank.
var obstacleRank = [...]int{Blocks: 0, Holds: 1, Reserves: 2, Waits: 3}

// merge adds other obstacles, and reports whether the oldest of them has become the oldest of all.
func (o *ObstacleItem) merge(other ObstacleItem) (replaced bool) {
	switch order := cmp.Compare(obstacleRank[other.Oldest.State], obstacleRank[o.Oldest.State]); {
	case o.Count == 0 || order < 0:
		*o = other
		return true
	case order > 0:
		return false
	}
	o.Count += other.Count
	if replaced = other.Oldest.Fence < o.Oldest.Fence; replaced {
		o.Oldest = other.Oldest
	}
	return replaced
}

// addObstacles merges one member's answer into a report of obstacles.
func (r *Report) addObstacles(node string, a queries.Answer) {
	for _, item := range a.Items {
		theirs, ok := item.(ObstacleItem)
		if !ok {
			continue
		}
		var all ObstacleItem
		if len(r.Entries) > 0 {
			all = ObstacleItem{Oldest: RequestItem{State: r.Entries[0].State, Fence: r.Entries[0].Fence}, Count: 1 + r.Others}
		}
		if all.merge(theirs) {
			r.Entries = nil
			r.add(node, queries.Answer{Items: []queries.Item{all.Oldest}})
		}
		r.Others = min(all.Count, MaxObstacles) - 1
	}
}

// MaxObstacles is the largest count of obstacles in a report. The sum of two such counts fits in an int on every platform.
const MaxObstacles = 1 << 29

// hasSoleObstacle reports whether a report of obstacles has one that needs no other to keep a caller out.
func (r *Report) hasSoleObstacle() bool {
	if len(r.Entries) == 0 {
		return false
	}
	e := &r.Entries[0]
	return e.State == Blocks || !e.Semaphore && e.Mode == algo.Exclusive
}
