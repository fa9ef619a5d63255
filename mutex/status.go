package mutex

import (
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/shell/driver"
	"github.com/peerlock/peerlock/internal/wire"
)

// Status describes a node at one moment. It is plain data, and marshals to JSON.
type Status struct {
	Name    string   `json:"name"`
	Addr    string   `json:"addr"`
	Ready   bool     `json:"ready"`             // Ready says that the node can grant locks.
	Why     string   `json:"why,omitempty"`     // Why says why the node cannot grant, and what to do.
	Missing []string `json:"missing,omitempty"` // Missing names the members, seeds or listed instances that the node needs and does not hear.

	// CanLose is how many more members may die at once, whichever they are, with locking going on. It leaves out the
	// members that are silent, closing, or unable to reach the others. It is 0 while the node cannot grant. A guest
	// reports the figure of its host.
	CanLose int `json:"can_lose"`
	// Warnings lists problems that need not stop the node from granting, each with its remedy.
	Warnings []string `json:"warnings"`

	// These fields describe the view, which is what the members have agreed on. All are zero while the node is in no
	// view.
	Epoch      uint64        `json:"epoch"` // Epoch is the number of the view. It counts from when the cluster formed.
	Members    []string      `json:"members"`
	Tiebreaker string        `json:"tiebreaker,omitempty"` // Tiebreaker is the oldest member. In an even split, only its half can go on.
	Algorithm  Algorithm     `json:"algorithm"`
	Lease      time.Duration `json:"lease_ns"`

	Remaining time.Duration `json:"remaining_ns"` // Remaining is how long the node's holds would last if it were cut off: see [Hold.Remaining].
	Peers     []Peer        `json:"peers"`        // Peers is sorted by address.
	Stats     Stats         `json:"stats"`
}

// A Peer is another node, or an address at which this node looks for one.
type Peer struct {
	Name      string        `json:"name,omitempty"` // Name is empty if it is not known.
	Addr      string        `json:"addr"`
	Member    bool          `json:"member"` // Member says that the peer is in this node's view.
	Heard     bool          `json:"heard"`  // Heard says that the peer answers heartbeats.
	Leased    bool          `json:"leased"` // Leased says that the peer reports having a lease.
	RoundTrip time.Duration `json:"round_trip_ns"`
	Problem   string        `json:"problem,omitempty"` // Problem says why the peer is not heard.
}

// Stats counts what a node has done since it started.
type Stats struct {
	Waiting int `json:"waiting"` // Waiting is the number of calls that wait now. A member includes those of its guests.
	Held    int `json:"held"`    // Held is the number of holds that are valid now. A member includes those of its guests.
	Guests  int `json:"guests"`  // Guests is the number of guests that lock through this member now.

	// Blocking is the age of the oldest hold that a caller has had to wait for, other than those of Lead and Share. A member
	// includes the holds of its guests, which themselves report 0.
	Blocking time.Duration `json:"blocking_ns"`
	// Unobserved counts the events that a function of [Node.Observe] has missed because it was too slow.
	Unobserved uint64 `json:"unobserved"`

	Refusals  uint64 `json:"refusals"`  // Refusals counts the calls that ended with ErrLocked.
	Losses    uint64 `json:"losses"`    // Losses counts the holds that were lost.
	Deadlocks uint64 `json:"deadlocks"` // Deadlocks counts the calls that ended with ErrDeadlock.
	Views     uint64 `json:"views"`     // Views counts the views that the node has installed.
	Sent      uint64 `json:"sent"`      // Sent counts lock messages, and not heartbeats or gossip.
	Received  uint64 `json:"received"`  // Received counts the same kinds of message as Sent.

	// LossReasons splits Losses by reason.
	LossReasons map[LossReason]uint64 `json:"loss_reasons"`

	// PartFailures counts the calls of a function of [Node.Share] that returned before their contexts ended.
	PartFailures uint64 `json:"part_failures"`

	Waits Histogram `json:"waits"` // Waits records how long each granted call waited.
	Holds Histogram `json:"holds"` // Holds records how long each finished hold lasted.
}

// A Histogram summarizes durations.
type Histogram struct {
	Count   uint64                   `json:"count"`
	Seconds float64                  `json:"seconds"`    // Seconds is the sum of the durations.
	AtMost  map[time.Duration]uint64 `json:"at_most_ns"` // AtMost maps each bound to the number of durations that did not exceed it.
}

// Status describes the node. It sends no message.
func (n *Node) Status() Status {
	n.d.Enter()
	closed := n.d.Closing()
	ready, now, standing, stats := n.d.Locks.CanGrant() && !closed, n.d.Time, n.d.Standing(), *n.d.Locks.Meter()
	guests, blocking := n.d.Guests(), n.d.Locks.Blocking()
	n.d.Exit()
	report := n.d.Report()

	s := Status{
		Name: n.d.Name, Addr: n.Addr(), Ready: ready, Missing: report.Missing,
		Warnings: append([]string{}, report.Warnings...), Members: []string{}, Peers: make([]Peer, len(report.Peers)),
		Remaining: max(standing.Notice-now, 0),
		Stats: Stats{
			Waiting: stats.Waiting, Held: stats.Held, Guests: guests,
			Refusals: stats.Refusals, Losses: stats.Losses, Deadlocks: stats.Deadlocks,
			Views: stats.Views, Sent: stats.Sent, Received: stats.Received,
			Blocking: blocking, Unobserved: n.d.Unobserved.Load(),
			LossReasons:  lossReasons(&stats.Reasons),
			PartFailures: n.d.Sharing.Failures.Load(),
			Waits:        histogram(&stats.Waits), Holds: histogram(&stats.Holds),
		},
	}
	if ready {
		s.CanLose = standing.CanLose
	}
	if closed && report.Why == "" {
		s.Why = "this node is closing"
	} else if !ready {
		s.Why = driver.WhyNot(report)
	}
	if v := standing.View; v != nil {
		s.Epoch, s.Members, s.Algorithm, s.Lease = v.Epoch, v.Sorted(), Algorithm(v.Algorithm), v.Lease
		s.Tiebreaker = v.Members[0].Name
	}
	for i, p := range report.Peers {
		s.Peers[i] = Peer(p)
	}
	return s
}

func histogram(h *locks.Histogram) Histogram {
	out := Histogram{Seconds: h.Nanos / float64(time.Second), AtMost: map[time.Duration]uint64{}}
	for i, bound := range locks.Bounds {
		if out.Count += h.Counts[i]; bound != wire.Never {
			out.AtMost[bound] = out.Count
		}
	}
	return out
}
