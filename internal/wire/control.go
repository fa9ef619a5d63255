package wire

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
)

// A ControlKind says what a Control means. The numbers are part of the wire format.
type ControlKind uint8

// Ping and Pong are heartbeats. The next four are the messages of Paxos, which agrees on the next view. Form and Vote
// found a cluster.
const (
	Ping     ControlKind = iota + 1 // A Ping carries Echo.
	Pong                            // A Pong carries the Ping's Echo, and Ack.
	Prepare                         // A Prepare carries Ballot and Proposal.
	Promise                         // A Promise carries Ballot, and any Proposal that was accepted under Prior.
	Accept                          // An Accept carries Ballot and Proposal.
	Accepted                        // An Accepted carries Ballot.
	Form                            // A Form carries the Proposal for the first view of a new cluster.
	Vote                            // A Vote carries nothing. The sender's Status names the cluster that it voted for.
)

// A Control is a message about views and leases. It may be lost, repeated or reordered.
type Control struct {
	Kind     ControlKind
	Ack      bool    // Ack says that a Pong also renews the lease, in the view that From names.
	From     *Status // From is the sender's status. It is never nil.
	View     *View   // View is the newest view that the sender knows, if the receiver may not know it.
	Echo     Echo
	Ballot   uint64
	Prior    uint64
	Proposal *Proposal // Proposal is never nil in Prepare, Accept and Form.

	// Serial numbers the datagrams of the sender's process, from 1. It is zero in a Control that goes on a stream.
	Serial uint64
}

// IsDatagram reports whether the Control travels as a datagram.
func (c *Control) IsDatagram() bool { return c.Serial != 0 }

// SlowRedial returns how long a connection may bring no answer while the peer still answers datagrams. It is long,
// because a busy program takes seconds over each step of a new handshake.
func SlowRedial(lease time.Duration) time.Duration { return 4 * lease }

// An Echo is sent in a Ping and returned unchanged in the Pong. It tells the Ping's sender how fresh the answer is.
type Echo struct {
	Boot uint64 // Boot is the Status.Boot of the Ping's sender.
	Sent Time
	To   string // To is the address that was dialled, which may be an alias of the advertised one.
}

// A Proposal is a candidate for the next view.
type Proposal struct {
	View    *View    // View is never nil.
	Consent algo.Set // Consent has the members of the current view that agreed to be dropped.

	// Outlast is set in a Form message. It is the longest earlier lease that the proposer knows of, which every
	// founder must have waited out.
	Outlast time.Duration
}
