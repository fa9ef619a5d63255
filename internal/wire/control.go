package wire

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
)

// A ControlKind says what a Control means. The numbers are part of the wire format.
type ControlKind uint8

// The messages of heartbeats, of agreement on the next view, and of forming.
const (
	Ping     ControlKind = iota + 1 // Echo.
	Pong                            // The Ping's Echo, and Ack.
	Prepare                         // Ballot and Proposal.
	Promise                         // Ballot, and the Proposal accepted under Prior, if any.
	Accept                          // Ballot and Proposal.
	Accepted                        // Ballot.
	Form                            // Proposal: the first view of a new cluster.
	Vote                            // Nothing: the sender's Status names the cluster that it voted for.
)

// A Control is a message about views and leases. It may be lost, repeated or reordered.
type Control struct {
	Kind     ControlKind
	Ack      bool    // The Pong also renews the lease, in the view that From names.
	From     *Status // Never nil.
	View     *View   // The newest view that the sender knows, if the receiver may not.
	Echo     Echo
	Ballot   uint64
	Prior    uint64
	Proposal *Proposal // Never nil in Prepare, Accept and Form.
}

// An Echo comes back unchanged, and tells a Ping's sender how fresh the answer is.
type Echo struct {
	Boot uint64 // The sender's Status.Boot.
	Sent Time
	To   string // The address that was dialled, which may be an alias of the advertised one.
}

// A Proposal is a candidate for the next view.
type Proposal struct {
	View    *View    // Never nil.
	Consent algo.Set // The members of the current view that agreed to be dropped.

	// Outlast is set in a Form message. It is the longest earlier lease that the proposer knows of, which every
	// founder must have waited out.
	Outlast time.Duration
}
