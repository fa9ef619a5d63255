package mutex

import (
	"context"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
)

// An Inspection lists holders and waiters. It is plain data, and marshals to JSON.
type Inspection struct {
	// Claims is sorted by name. For each name the holders come first, newest first, and then the others, oldest first.
	Claims []Claim `json:"claims"`
	// Silent names the members that did not answer.
	Silent []string `json:"silent,omitempty"`
	// Truncated says that claims are missing, because a member sends 1,000 at most.
	Truncated bool `json:"truncated,omitempty"`
}

// A Claim is one caller's hold on a name, or its wait for one.
type Claim struct {
	Name string `json:"name"`
	Node string `json:"node"`
	Host string `json:"host,omitempty"` // Host is the member through which Node locks, if Node is a guest.
	Note string `json:"note,omitempty"` // Note comes from [WithNote]. It may hold any bytes, so quote it to print it.

	// State is one of these:
	//   - "held": the caller holds the name.
	//   - "waiting": the caller waits for the name.
	//   - "reserved": the name is taken without a hold, by a window of Once, an unfinished LockAll or an evicted hold.
	//   - "lost": the hold was lost and has not been unlocked, so it blocks the other callers on its node.
	State string `json:"state"`

	Shared    bool  `json:"shared,omitempty"`       // Shared says that the call is RLock.
	Semaphore bool  `json:"semaphore,omitempty"`    // Semaphore says that the call is Acquire.
	Fence     int64 `json:"fence,omitempty,string"` // Fence is zero until the claim is granted.
	// Since is when the claim was granted, or when it was made if it is waiting. It is by the clock of the node that
	// inspects.
	Since time.Time `json:"since"`
}

// Inspect asks every member who holds name and who waits for it. An empty name means all names. Inspect takes no lock.
// On a node that is in no cluster, its error matches [ErrNoQuorum].
//
// After a second, or when ctx ends, it returns the answers that it has, and lists the other members as silent. For a
// single name it returns sooner: about 40 ms after all members that may hold the name have answered.
//
// The members answer at different moments, so a name that changes hands meanwhile may show no holder, or two. Use the
// result for diagnosis, and never to decide who may act.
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

// claimOf converts an entry of a report that was made at the given time.
func claimOf(e locks.Entry, at time.Time) Claim {
	node, host := e.Who()
	return Claim{
		Name: e.Name, Node: node, Host: host, Note: e.Note, State: e.State.String(),
		Shared: e.Mode == algo.Shared, Semaphore: e.Semaphore, Fence: e.Fence, Since: at.Round(0).Add(-e.For),
	}
}
