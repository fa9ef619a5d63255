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
	Ready   bool     `json:"ready"`             // It can grant locks.
	Why     string   `json:"why,omitempty"`     // Why it cannot, and what to do.
	Missing []string `json:"missing,omitempty"` // The members, seeds or listed instances that it needs and does not hear.

	// Warnings says what is wrong even if the node can grant, each with its remedy.
	Warnings []string `json:"warnings"`

	// The view: what the members have agreed on. All are zero while the node is in none.
	Epoch      uint64        `json:"epoch"` // Counts the views since the cluster formed.
	Members    []string      `json:"members"`
	Tiebreaker string        `json:"tiebreaker,omitempty"` // The oldest member: of two equal halves, its half goes on.
	Algorithm  Algorithm     `json:"algorithm"`
	Lease      time.Duration `json:"lease_ns"`

	Remaining time.Duration `json:"remaining_ns"` // For how long its holds are certain: see [Hold.Remaining].
	Peers     []Peer        `json:"peers"`        // Sorted by address.
	Stats     Stats         `json:"stats"`
}

// A Peer is an address that a node keeps in touch with.
type Peer struct {
	Name      string        `json:"name,omitempty"` // Empty if it is not known.
	Addr      string        `json:"addr"`
	Member    bool          `json:"member"` // It is in the node's view.
	Heard     bool          `json:"heard"`  // It answers heartbeats.
	Leased    bool          `json:"leased"` // It says that it has a lease.
	RoundTrip time.Duration `json:"round_trip_ns"`
	Problem   string        `json:"problem,omitempty"` // Why it is not heard.
}

// Stats counts what a node has done since it started.
type Stats struct {
	Waiting int `json:"waiting"` // Calls that wait now.
	Held    int `json:"held"`    // Holds that are valid now. On a member, both count those of its guests.
	Guests  int `json:"guests"`  // Those that lock through this member now.

	Refusals  uint64 `json:"refusals"` // Calls that ended in ErrLocked.
	Losses    uint64 `json:"losses"`
	Deadlocks uint64 `json:"deadlocks"`
	Views     uint64 `json:"views"`
	Sent      uint64 `json:"sent"` // Lock messages, which leaves out heartbeats and gossip.
	Received  uint64 `json:"received"`

	// PartFailures counts the times that a function of [Node.Share] returned before its context ended.
	PartFailures uint64 `json:"part_failures"`

	Waits Histogram `json:"waits"` // How long each grant was waited for.
	Holds Histogram `json:"holds"` // How long each hold that has ended lasted.
}

// A Histogram sums up durations.
type Histogram struct {
	Count   uint64                   `json:"count"`
	Seconds float64                  `json:"seconds"`    // Their sum.
	AtMost  map[time.Duration]uint64 `json:"at_most_ns"` // How many took no longer than each bound.
}

// Status describes the node, without asking any other.
func (n *Node) Status() Status {
	n.d.Enter()
	closed := n.d.Closing()
	ready, now, standing, stats := n.d.Locks.CanGrant() && !closed, n.d.Time, n.d.Standing(), *n.d.Locks.Meter()
	guests := n.d.Guests()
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
			PartFailures: n.d.Sharing.Failures.Load(),
			Waits:        histogram(&stats.Waits), Holds: histogram(&stats.Holds),
		},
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
