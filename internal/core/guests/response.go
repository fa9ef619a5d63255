package guests

import (
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// A HostMessage is a message from a host to a guest: a *[Response], a *[StandingBy] or a *[Close].
type HostMessage interface{ fromHost() }

func (*Response) fromHost()   {}
func (*StandingBy) fromHost() {}
func (*Close) fromHost()      {}

// StandingBy accepts a [Standby].
type StandingBy struct{}

// A Response reports the calls that have changed, and renews the guest lease. A host sends one after a ping, and
// whenever a call changes.
type Response struct {
	Updates []Update
	Answer  *Answer // Answer is nil unless a query has a result. A result may be large, so there is at most one.

	// Echo is the Sent of the latest request that the host has read.
	Echo wire.Time
	// GuestLease is for how long after Echo the session's holds are certain, except those that Updates ends. Zero renews
	// nothing.
	GuestLease time.Duration
	// Problem tells people why the host cannot grant. It is empty if the host can.
	Problem string
	// CanLose is the host's wire.Standing.CanLose. It counts only in a response with a GuestLease.
	CanLose int

	Lease time.Duration // Lease is the cluster's lease, from which the guest derives its timeouts.
	Clock wire.Time     // Clock is the time by the host's clock.
	View  *wire.View    // View is set if it has not yet been sent on this connection.
	Host  string        // Host is the host's own address. It is set whenever View is.

	// Successor is the address of the member to which a closing host is going to hand the session off. It is empty otherwise.
	Successor string
}

// An Update is the whole state of an [Acquire], so a later one replaces an earlier one. A host also sends an Update
// with the state locks.Denied to refuse a call of any kind.
type Update struct {
	ID uint64
	locks.Snapshot
}

// An Answer is the result of an [Inspect], or the latest result of a [Watch].
type Answer struct {
	ID     uint64
	Report *locks.Report
}

// A Close is the last message on a connection.
type Close struct {
	Reason    CloseReason
	Successor string // Successor is the address of the member that has the session, if Reason is HandedOff.
}

// A CloseReason says why a host closes a connection. The numbers are part of the wire format.
type CloseReason uint8

// These are the reasons for which a host closes a connection.
const (
	SessionEnded     CloseReason = iota // The guest has said Bye.
	SessionExpired                      // The host has had no request for a lease.
	UnknownSession                      // The host does not have the session, and will not open it.
	Replaced                            // The session has been resumed on another connection.
	TooManyRefusals                     // The guest has left too many refusals unread. The session stays.
	HostClosing                         // The host is closing, and has not handed the session off.
	HandedOff                           // The session is at the successor.
	GuestsNotAllowed                    // The host does not have AllowGuests.
	HostFull                            // The host has MaxGuests sessions.

	NumCloseReasons // NumCloseReasons is not a reason.
)

// Fault returns what a guest records about the address at which it was given the reason. The fault has no detail if
// the reason does not show that anything is wrong with the host.
func (r CloseReason) Fault() wire.Fault {
	switch r {
	case SessionExpired:
		return wire.Fault{Detail: "the node heard nothing from this client for a lease"}
	case UnknownSession:
		return wire.Fault{Detail: "the node is closing, or has restarted"}
	case HostClosing:
		return wire.Fault{Detail: "the node is closing"}
	case GuestsNotAllowed:
		return wire.Fault{Kind: wire.Refused, Detail: "it takes no guests; set AllowGuests (agent --allow-guests) on all members"}
	case HostFull:
		return wire.Fault{Kind: wire.Refused, Detail: fmt.Sprintf("it has its limit of %d guests; add members, or close some guests", MaxGuests)}
	}
	return wire.Fault{}
}
