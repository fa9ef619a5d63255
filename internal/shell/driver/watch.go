package driver

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// lookupDelay is how long a call of Holders waits for an earlier call's subscription to be answered, before it starts its own.
const lookupDelay = 10 * time.Millisecond

// A subscription is one watch in the lock machine, which any number of goroutines share. They read its reports without a
// step, so a change costs the machine the same however many they are. All fields but latest are used within a step.
type subscription struct {
	node   *Node
	table  subscriptions // table is where later users find the subscription, until it ends or is replaced.
	name   string
	users  int
	query  locks.Query
	latest atomic.Pointer[update]
}

// An update is one report of a subscription. It does not change.
type update struct {
	report     *locks.Report // report is nil in the update with which a subscription begins.
	at         wire.Time
	superseded chan struct{} // superseded is closed when there is a later update.
}

// The subscriptions of a node are indexed by name.
type subscriptions map[string]*subscription

// join adds a user to the subscription for a name, and starts one if there is none. It is called within a step.
func (table subscriptions) join(n *Node, name string) *subscription {
	s := table[name]
	if s == nil {
		s = &subscription{node: n, table: table, name: name}
		s.query.Observer, table[name] = s, s
		s.latest.Store(&update{superseded: make(chan struct{})})
		n.Locks.Watch(&s.query, name)
	}
	s.users++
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

func (s *subscription) unlist() {
	if s.table[s.name] == s {
		delete(s.table, s.name)
	}
}

// leave removes a user, and ends the subscription with its last one. It is called within a step.
func (s *subscription) leave() {
	if s.users--; s.users == 0 {
		s.unlist()
		s.node.Locks.EndQuery(&s.query)
	}
}

// A Watch follows the holders of a lock. It keeps only the latest report. All of a node's watches of one name share a
// subscription. A Watch is not safe for concurrent use.
type Watch struct {
	subscription *subscription
	seen         *update // seen is the update that Next returned last, or nil.
}

// Watch starts a watch, which must be stopped once.
func (n *Node) Watch(name string) *Watch {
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
	n := w.subscription.node
	n.Enter()
	defer n.Exit()
	w.subscription.leave()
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
	earlier := n.lookups[name]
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
