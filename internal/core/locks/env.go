package locks

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/delivery"
	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/lamport"
)

// An env is what all parts of a Machine share. Only the Machine changes the time, the standing and the view.
type env struct {
	now      wire.Time
	standing *wire.Standing // standing is the latest that Advance was given. It is never nil.
	leased   bool           // leased is true while the node's holds are valid (L2).

	// view is the view whose lock messages the node handles. It is nil if the node is in no view, or if it has handed off
	// its holds in an earlier view.
	view  *wire.View
	self  int           // self is this node's index in the view.
	clock lamport.Clock // clock starts from zero in each view.

	timers timers.Queue
	links  *delivery.Links
	meter  Meter
	cfg    Config
}

// lease returns the length of the lease that is in force.
func (e *env) lease() time.Duration {
	if v := e.standing.View; v != nil {
		return v.Lease
	}
	return e.cfg.Lease
}

// peers returns the other members of the view.
func (e *env) peers() algo.Set {
	if e.view == nil {
		return 0
	}
	return e.view.Everyone().Without(e.self)
}

// memberName returns the name of a member of the view, or "" if the node is in no view.
func (e *env) memberName(member int) string {
	if e.view == nil {
		return ""
	}
	return e.view.Members[member].Name
}

// nextFence returns a fence above every fence that this node has issued or heard of.
func (e *env) nextFence() int64 { return e.view.Base + int64(e.clock.Tick()) }

func (e *env) send(to int, m wire.NodeMessage) { e.links.Send(e.now, to, wire.Message{Node: m}) }

// sendIfSpare sends a message that may be dropped, if the link has spare capacity for it.
func (e *env) sendIfSpare(to int, m wire.NodeMessage) {
	if e.links.SpareCapacity(to) > 0 {
		e.send(to, m)
	}
}

// setTimer replaces a request's timer.
func (e *env) setTimer(r *Request, at wire.Time, run func()) {
	e.stopTimer(r)
	r.timer = e.timers.Start(at, run)
}

func (e *env) stopTimer(r *Request) {
	if r.timer != nil {
		e.timers.Stop(r.timer)
		r.timer = nil
	}
}

func (e *env) mark(branch string) { e.cfg.Marks.Hit(branch) }

func sameView(a, b *wire.View) bool {
	return a == b || a != nil && b != nil && a.ViewID == b.ViewID
}

// An adapter implements queries.Driver and windows.Driver.
type adapter struct {
	*env
	table *table
}

func (d adapter) Now() wire.Time                  { return d.now }
func (d adapter) Lease() time.Duration            { return d.lease() }
func (d adapter) Timers() *timers.Queue           { return &d.timers }
func (d adapter) Send(to int, m wire.NodeMessage) { d.send(to, m) }
func (d adapter) SpareCapacity(to int) int        { return d.links.SpareCapacity(to) }

func (d adapter) Changed(key string) {
	if l := d.table.find(key); l != nil {
		d.table.markDirty(l)
	}
}

// emptied returns s with no elements. It drops the array too if a burst has made it large.
func emptied[T any](s []T) []T {
	if cap(s) > 4096 {
		return nil
	}
	return s[:0]
}
