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
	Ailing                          // Version 2, in place of a Ping or Pong: the sender cannot save, so its Status does not count.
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
}

// A Phase is how far an incarnation has come. The numbers are part of the wire and disk formats.
type Phase uint8

// The phases of an incarnation.
const (
	Free   Phase = iota // It has no view.
	Voted               // It voted to form a cluster, and will join no other.
	Joined              // It has installed a view.
)

// A Status is what a node says of itself in every Control.
type Status struct {
	Member
	Boot    uint64 // Random for each process.
	Version uint64 // Rises with each change, within one Boot.
	Phase   Phase
	View    ViewID   // The installed view, or only the Cluster that it voted for, or zero.
	Past    Past     // Names are left out once it has joined.
	Hears   []uint64 // The incarnations that answer its pings.

	// What its Config asks for.
	Expect    int // 0 to algo.MaxMembers.
	Algorithm Algorithm
	Lease     time.Duration

	Leased     bool
	Stranded   bool     // It belongs to no quorum whose members all hear each other.
	Closing    bool     // It has ended its lease, and consents to being dropped from View.
	Restarting bool     // It has its vote but not its locks, and will take part in no view for up to a lease.
	WantsView  bool     // It needs a new view, even of the same members.
	Willing    bool     // It is free, and knows of no reason not to form a cluster.
	Accuses    algo.Set // Whom it wants dropped from View, if it leads.
	Recovery   uint64   // Names the recovery that it leads, or is zero.

	Unlisted bool   // It has a roster that does not list it, and takes no part.
	Roster   uint64 // A digest of the list that it has read since it was last in a view, or zero.
}

// A Past is what a node remembers of earlier views, so that no rival cluster forms and fences rise.
type Past struct {
	Base  int64    // Of the newest view that it knew to be chosen.
	Floor int64    // The end of the highest range of fences that it has heard of.
	Names []string // Of that view, and of any that it accepted afterwards.
}

// State is what DataDir keeps.
type State struct {
	Name        string
	Incarnation uint64
	Phase       Phase
	Vote        uint64 // The cluster that it voted for, in phase Voted.
	View        *View  // The newest view known to be chosen, if any. In phase Joined it lists Incarnation.
	Past        Past

	// The acceptor of the next view.
	Promised uint64
	Ballot   uint64
	Accepted *Proposal // Nil if Ballot is zero.
}
