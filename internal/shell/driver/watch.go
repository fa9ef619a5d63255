package driver

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// lookupDelay is how long a call of Holders waits for an earlier call's subscription to be answered, before it starts its own.
const lookupDelay = 10 * time.Millisecond

// A subscription is one watch in the lock machine, which any number of goroutines share. They join it, read its reports
// and leave it without a step. So however many they are, the node's own steps do not queue behind them.
type subscription struct {
	node   *Node
	table  *subscriptions // table is where later users find the subscription, until it ends or is replaced.
	name   string
	users  atomic.Int64 // users never rises again from zero.
	query  locks.Query  // query is used within a step.
	latest atomic.Pointer[update]
}

// An update is one report of a subscription. It does not change.
type update struct {
	report     *locks.Report // report is nil in the update with which a subscription begins.
	at         wire.Time
	superseded chan struct{} // superseded is closed when there is a later update.
}

// The subscriptions of a node are indexed by name. They are added and removed within a step. The zero value is empty.
type subscriptions struct{ byName sync.Map }

// find returns the subscription for a name, or nil.
func (table *subscriptions) find(name string) *subscription {
	value, _ := table.byName.Load(name)
	s, _ := value.(*subscription)
	return s
}

// joinRunning adds a user to the subscription for a name. It returns nil if there is none, or if its last user has left.
func (table *subscriptions) joinRunning(name string) *subscription {
	for s := table.find(name); s != nil; {
		if users := s.users.Load(); users == 0 {
			break
		} else if s.users.CompareAndSwap(users, users+1) {
			return s
		}
	}
	return nil
}

// join adds a user to the subscription for a name, and starts one if there is none. It is called within a step.
func (table *subscriptions) join(n *Node, name string) *subscription {
	if s := table.joinRunning(name); s != nil {
		return s
	}
	s := &subscription{node: n, table: table, name: name}
	s.query.Observer = s
	s.users.Store(1)
	s.latest.Store(&update{superseded: make(chan struct{})})
	table.byName.Store(name, s)
	n.Locks.Watch(&s.query, name)
	return s
}

// Changed implements locks.Observer.
func (s *subscription) Changed() {
	u := &update{report: s.query.Report(), at: s.node.Time, superseded: make(chan struct{})}
	close(s.latest.Swap(u).superseded)
	if u.report.Denial != "" { // The watch is over, and a later user may be served.
		s.unlist()
	}
}

func (s *subscription) unlist() { s.table.byName.CompareAndDelete(s.name, s) }

// leave removes a user, and ends the subscription with its last one. It is called within a step.
func (s *subscription) leave() {
	if s.users.Add(-1) == 0 {
		s.end()
	}
}

func (s *subscription) end() {
	s.unlist()
	s.node.Locks.EndQuery(&s.query)
}

// A Watch follows the holders of a lock. It keeps only the latest report. All of a node's watches of one name share a
// subscription. A Watch is not safe for concurrent use.
type Watch struct {
	subscription *subscription
	seen         *update // seen is the update that Next returned last, or nil.
}

// Watch starts a watch, which must be stopped once.
func (n *Node) Watch(name string) *Watch {
	if s := n.watches.joinRunning(name); s != nil {
		return &Watch{subscription: s}
	}
	n.Enter()
	defer n.Exit()
	return &Watch{subscription: n.watches.join(n, name)}
}

// Next waits for a report that it has not returned before. It also returns how old the report is.
func (w *Watch) Next(ctx context.Context) (*locks.Report, time.Duration, error) {
	n := w.subscription.node
	if u := w.subscription.latest.Load(); u == w.seen || u.report == nil {
		select {
		case <-u.superseded:
		case <-ctx.Done():
		case <-n.closing:
		}
	}
	switch w.seen = w.subscription.latest.Load(); {
	case n.Closing():
		return nil, 0, ErrClosed
	case ctx.Err() != nil:
		return nil, 0, ctx.Err()
	case w.seen.report.Denial != "":
		return nil, 0, errors.New(w.seen.report.Denial)
	}
	return w.seen.report, n.Now() - w.seen.at, nil
}

// Stop ends the watch.
func (w *Watch) Stop() {
	if s := w.subscription; s.users.Add(-1) == 0 {
		s.node.Enter()
		defer s.node.Exit()
		s.end()
	}
}

// Holders returns the first report of a subscription that begins during the call. So unlike a watch that joins others, it
// misses no hold that was granted before the call. If ctx ends first, the report lists the silent members.
func (n *Node) Holders(ctx context.Context, name string) (*locks.Report, error) {
	s := n.joinLookup(ctx, name)
	_, _, err := (&Watch{subscription: s}).Next(ctx)
	n.Enter()
	defer n.Exit()
	s.leave()
	switch report := s.query.Report(); {
	case err != nil && ctx.Err() == nil:
		return nil, err
	case report != nil:
		return report, nil
	}
	return &locks.Report{Alone: !n.Locks.CanGrant(), Silent: n.Standing().View.Sorted()}, nil // Other calls still wait for it.
}

// joinLookup joins a subscription that begins during the call. The calls that arrive while one is unanswered share the next.
func (n *Node) joinLookup(ctx context.Context, name string) *subscription {
	n.Enter()
	defer n.Exit()
	earlier := n.lookups.find(name)
	if earlier == nil {
		return n.lookups.join(n, name)
	}
	if u := earlier.latest.Load(); u.report == nil {
		n.Exit()
		select {
		case <-u.superseded:
		case <-ctx.Done():
		case <-time.After(lookupDelay):
		}
		n.Enter()
	}
	earlier.unlist()
	return n.lookups.join(n, name)
}
