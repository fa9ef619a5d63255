package locks

import (
	"maps"
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
)

// Watch reports who holds the lock of a name, and reports again at each change until EndQuery. A report lists Silent members
// only if one of them may be a holder. It is Alone while this node has no lease.
func (m *Machine) Watch(q *Query, name string) {
	m.watcher.start(q, name)
	m.settle()
}

// A watcher runs the watches of a node.
type watcher struct {
	*env
	client  *queries.Client
	watches map[uint64]*watch // watches is indexed by the ID of each subscription.
}

func (wr *watcher) start(q *Query, name string) {
	w := &watch{env: wr.env, query: q}
	w.Subscription = queries.Subscription{Key: lockKey(name), Restarted: w.restart, Answered: w.answered}
	q.end = func() { wr.end(w) }
	wr.client.Subscribe(&w.Subscription)
	wr.watches[w.ID()] = w
}

func (wr *watcher) end(w *watch) {
	if wr.watches[w.ID()] == nil {
		return
	}
	delete(wr.watches, w.ID())
	wr.client.Unsubscribe(&w.Subscription)
	wr.timers.Stop(w.timeout)
	if w.query.report == nil {
		w.stopWaiting()
	}
}

// publishAll lets every watch report that the node has gained or lost its lease.
func (wr *watcher) publishAll() {
	for _, id := range slices.Sorted(maps.Keys(wr.watches)) {
		wr.watches[id].publish()
	}
}

// A watch turns a subscription to the holders of one lock into reports (I2). It starts again in each view, and its last
// report stands until it has a better one.
//
// Its invariant is that within a view it never reports a hold that is older than a writer which it has seen.
type watch struct {
	queries.Subscription
	*env
	query *Query

	received []wire.Time // received has the time of each member's latest answer.
	// newestWriter is the highest fence of any exclusive hold so far. Holds with lower fences are over.
	newestWriter int64
	// complete is true once no holder can be among the silent members.
	complete bool
	// timedOut is true once the watch reports what it has, even if that is not complete.
	timedOut bool
	timeout  *timers.Timer
}

func (w *watch) restart() {
	w.timers.Stop(w.timeout)
	w.received, w.newestWriter, w.complete, w.timedOut = make([]wire.Time, len(w.Answers)), 0, false, false
	if w.view == nil {
		w.stopWaiting()
	} else {
		w.timeout = w.timers.Start(w.now+InspectTimeout, w.stopWaiting)
	}
}

func (w *watch) stopWaiting() {
	w.timedOut = true
	w.publish()
}

func (w *watch) answered(member int) {
	w.received[member] = w.now
	for _, item := range w.Answers[member].Items {
		if e, ok := item.(RequestItem); ok && e.Mode == algo.Exclusive {
			w.newestWriter = max(w.newestWriter, e.Fence)
		}
	}
	w.publish()
}

// publish reports what the watch knows, if that differs from its last report.
func (w *watch) publish() {
	if w.leased && !sameView(w.view, w.standing.View) {
		return // A timer has fired just before a new view is installed.
	}
	r := &Report{Alone: true}
	if w.leased {
		r = w.holders()
	}
	if (w.complete || w.timedOut) && !r.sameHolders(w.query.report) {
		w.query.Answer(r)
	}
}

// holders combines the latest answers, and updates complete.
func (w *watch) holders() *Report {
	r := &Report{}
	for member, a := range w.Answers {
		first := len(r.Entries)
		r.add(w.memberName(member), a)
		for i := first; i < len(r.Entries); i++ {
			r.Entries[i].For += w.now - w.received[member]
		}
	}
	r.Entries = slices.DeleteFunc(r.Entries, func(e Entry) bool { return e.Fence < w.newestWriter })
	r.sort()
	writerHolds := slices.ContainsFunc(r.Entries, func(e Entry) bool { return e.Fence == w.newestWriter })
	w.complete = w.complete || writerHolds || allHoldersAnswered(w.view, w.Results)
	if !w.complete {
		for member := range w.Silent.All() {
			r.Silent = append(r.Silent, w.memberName(member))
		}
	}
	return r
}

func (r *Report) sameHolders(old *Report) bool {
	sameHold := func(a, b Entry) bool { return a.Fence == b.Fence && a.Node == b.Node }
	return old != nil && r.Alone == old.Alone && slices.Equal(r.Silent, old.Silent) && slices.EqualFunc(r.Entries, old.Entries, sameHold)
}
