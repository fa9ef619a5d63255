package mutex

import (
	"context"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
)

// An Inspection says who holds and who waits. It is plain data, and marshals to JSON.
type Inspection struct {
	Claims    []Claim  `json:"claims"`              // By name; then holders, latest first; then the rest, oldest first.
	Silent    []string `json:"silent,omitempty"`    // The members that did not answer.
	Truncated bool     `json:"truncated,omitempty"` // Some member had more than the 1,000 claims that it may send.
}

// A Claim is one caller's hold on a name, or its wait for one.
type Claim struct {
	Name string `json:"name"`
	Node string `json:"node"`
	Host string `json:"host,omitempty"` // The member that Node locks through, if it is a guest.
	Note string `json:"note,omitempty"` // From [WithNote]. It may hold any bytes, so quote it before you print it.

	// State is one of these:
	//   - "held";
	//   - "reserved": taken with no hold, by a window of Once, a LockAll under way or an evicted hold;
	//   - "lost": lost but not yet unlocked, so that it keeps out the callers on its own node;
	//   - "waiting".
	State string `json:"state"`

	Shared    bool      `json:"shared,omitempty"`       // It is an RLock.
	Semaphore bool      `json:"semaphore,omitempty"`    // It is an Acquire.
	Fence     int64     `json:"fence,omitempty,string"` // Zero if it has not been granted.
	Since     time.Time `json:"since"`                  // When it was granted, or else made, by the clock of the node that asks.
}

// Inspect asks every member who holds name and who waits for it, or about all names if name is
// empty. It takes no lock. After a second, or when ctx ends, it makes do with the answers that it
// has. For one name it does so about 40 ms after those that may hold it have answered, so a member that
// has no part in it is listed as silent, but not waited for. On a node that is in no cluster, its error matches [ErrNoQuorum].
//
// Each member answers at a moment of its own, so a name that changes hands meanwhile may show no
// holder, or two. Use it to look, never to decide who may act.
func (n *Node) Inspect(ctx context.Context, name string) (Inspection, error) {
	if name != "" {
		if err := checkName(name); err != nil {
			return Inspection{}, err
		}
	}
	report, err := n.d.Inspect(ctx, name)
	if err != nil {
		return Inspection{}, nodeError(err)
	}
	now := time.Now()
	found := Inspection{Claims: make([]Claim, len(report.Entries)), Silent: report.Silent, Truncated: report.Cut}
	for i, e := range report.Entries {
		found.Claims[i] = claimOf(e, now)
	}
	return found, nil
}

// claimOf returns an entry that was made at the given time.
func claimOf(e locks.Entry, at time.Time) Claim {
	node, host := e.Who()
	return Claim{
		Name: e.Name, Node: node, Host: host, Note: e.Note, State: e.State.String(),
		Shared: e.Mode == algo.Shared, Semaphore: e.Semaphore, Fence: e.Fence, Since: at.Round(0).Add(-e.For),
	}
}
