// Package node composes the machines of a member: membership, locks, and the host of its guests. Both the driver and the
// simulator run a Node, and only do its I/O.
//
// A Node has two halves, which two goroutines may step at the same time. The views half keeps the view and the lease. The
// locking half serves requests and guests. The halves share only a few atomic values, so no amount of locking
// delays the renewal of the lease.
//
//   - A step of the views half is any inputs to Views, and then StepViews.
//   - A step of the locking half is Begin, any inputs to Locks, Guests or the Node, and then End.
//
// Each half must also be stepped at its deadline, and soon after the other half has asked for a step.
package node

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/peerlock/peerlock/internal/core/guests/host"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/core/pauses"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/membership"
)

// Config sets up a Node. The lease and the marks are taken from Views.
type Config struct {
	Views             membership.Config
	Locks             locks.Config
	AllowGuests       bool
	MaxUpdates, Batch int // See host.Config.
}

// A Node makes all the decisions of one member.
type Node struct {
	Views  *membership.Machine
	Locks  *locks.Machine
	Guests *host.Machine

	surroundings surroundings

	standing atomic.Pointer[wire.Standing] // The views half writes standing, and the locking half reads it.
	needs    atomic.Pointer[wire.Needs]    // The locking half writes needs, and the views half reads it.
	pauses   pauses.Detector               // The views half steps pauses, and the locking half asks it why a hold was lost.
}

// New returns the Node of a process that has just started. The saved state is nil if the node has none.
func New(cfg Config, saved *wire.State, now wire.Time) *Node {
	n := &Node{Guests: host.New(host.Config{AllowGuests: cfg.AllowGuests, MaxUpdates: cfg.MaxUpdates, Batch: cfg.Batch, Marks: cfg.Views.Marks})}
	cfg.Locks.Lease, cfg.Locks.Marks, cfg.Locks.Successor = cfg.Views.Lease, cfg.Views.Marks, n.Guests
	cfg.Locks.Name, cfg.Locks.Pauses = cfg.Views.Name, &n.pauses
	n.surroundings.host, cfg.Locks.Surroundings = n.Guests, &n.surroundings
	n.Views, n.Locks = membership.New(cfg.Views, saved, now), locks.New(cfg.Locks)
	n.Guests.Attach(n.Locks)
	n.standing.Store(&wire.Standing{})
	n.needs.Store(&wire.Needs{})
	return n
}

// Standing returns the latest view and lease. It is safe for concurrent use.
func (n *Node) Standing() *wire.Standing { return n.standing.Load() }

// StepViews ends a step of views, and reports whether locking is to be stepped. The standing is published before
// the messages are returned. A message may give up the lease, and the holders must know that first.
func (n *Node) StepViews(now wire.Time) (step wire.Step, changed bool) {
	n.Views.Need(now, *n.needs.Load())
	step = n.Views.Step(now)
	if v := n.standing.Load().View; v != nil {
		n.pauses.Step(now, v.Lease)
	}
	n.pauses.Expect(step.Deadline)
	n.surroundings.look(n.Views, now)
	return step, n.standing.Swap(step.Standing) != step.Standing
}

// Stop takes the place of the last step of views, and ends whatever lease is left.
func (n *Node) Stop() { n.standing.Store(&wire.Standing{Tenure: n.standing.Load().Tenure + 1}) }

// Begin starts a step of locking. The clock is read before the standing, so that a pause between the two cannot
// make a lease that was renewed in time look lapsed.
func (n *Node) Begin(now wire.Time) {
	n.Locks.Advance(now, n.standing.Load())
	n.Guests.Advance(now)
}

// End finishes a step of locking, and reports whether views must be stepped. The output is valid until the next Begin.
func (n *Node) End() (out *locks.Output, changed bool) {
	n.Guests.Settle()
	out = n.Locks.Output()
	out.Deadline, out.Needs.Leave = min(out.Deadline, n.Guests.Deadline()), n.Guests.Done()
	out.Needs.HandingOff = n.Guests.HandingOff()
	if changed = out.Needs != *n.needs.Load(); changed {
		n.needs.Store(new(out.Needs))
	}
	return out, changed
}

// Close begins to close the node (V3). The local holders finish, the guests are handed off, and then the node leaves the view.
// Step.Left marks the end.
func (n *Node) Close() {
	n.Locks.Close()
	n.Guests.Close()
}

// Pull returns the next batch for an address, if there is one. The argument fresh is true on a new connection,
// since earlier batches may have been lost.
func (n *Node) Pull(addr string, fresh bool) (wire.Batch, bool) {
	member := n.MemberAt(addr)
	if fresh {
		n.Locks.Reconnected(member)
	}
	return n.Locks.Pull(member)
}

// MemberAt returns the index of the member at addr in the view of locking, or -1.
func (n *Node) MemberAt(addr string) int {
	if view := n.Locks.View(); view != nil {
		return slices.IndexFunc(view.Members, func(m wire.Member) bool { return m.Addr == addr })
	}
	return -1
}

// CheckLocking returns an error if an invariant of the locking half is broken.
func (n *Node) CheckLocking() error { return cmp.Or(n.Locks.Check(), n.Guests.Check()) }
