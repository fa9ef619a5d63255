package history

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A Type says what a Record is about. The numbers of this type, of Stage and of Failure are part of the wire format.
type Type uint8

// The types of Record.
const (
	Hold  Type = iota // A hold, from its grant to its end.
	Wait              // A wait that ended without a grant.
	Join              // A member's entry into the view.
	Leave             // A member's departure from the view.
)

// A Stage says how much is known about the end of a record. A later stage overrules an earlier one.
type Stage uint8

// The stages of a Record.
const (
	Open      Stage = iota // The hold goes on.
	Presumed               // The end follows from a change of view.
	Reported               // The member that had the hold has reported the end.
	Confirmed              // The guest that had the hold has reported the end.
)

// A Failure says how a Wait ended.
type Failure uint8

// The ways in which a wait fails.
const (
	GaveUp Failure = iota
	Refused
	NoQuorum
	Deadlock
	Closed
	Denied
)

// A Key identifies a record in the whole cluster. A hold keeps its key through a handoff.
type Key struct {
	Type       Type
	Name, Node string // Node is a member or a guest. Name is empty in a Join or a Leave.
	ID         uint64 // ID is the fence of a Hold, a serial number of a Wait, or the incarnation that joins or leaves.
}

// A Record describes a hold, a failed wait or a change of members. It is also the message that carries itself.
type Record struct {
	Key
	Host    string // Host is the member through which Node locks, if Node is a guest.
	Note    string // Note is the caller's note. In a Join or a Leave, it says how the change came about.
	Behind  string // Behind is the node whose hold the call waited for, if that is known.
	Purpose wire.Purpose

	Owner uint64 // Owner is the incarnation of the member that has the hold or the wait.
	Moves uint32 // Moves counts the handoffs of a hold.

	Stage   Stage
	Reason  wire.LossReason
	Failure Failure

	// Age is the time since the grant, the failure or the change. Records carry ages, so no two clocks need agree.
	Age          time.Duration
	Waited, Held time.Duration
}

// Size implements wire.NodeMessage. It includes an allowance for the record's many numbers.
func (r Record) Size() int {
	return 32 + len(r.Name) + len(r.Node) + len(r.Host) + len(r.Note) + len(r.Behind)
}

// overrules reports whether r says more about the end than another version of the same record (H3).
func (r *Record) overrules(old *Record) bool {
	if max(r.Stage, old.Stage) < Reported && r.Moves != old.Moves {
		return r.Moves > old.Moves
	}
	return r.Stage > old.Stage
}

// An UnsentQuestion asks for the records that a member has yet to send, among the names with a prefix. The answer is a
// Coverage and Records.
type UnsentQuestion struct{ Prefix string }

// A PageQuestion asks for the records that a member stored before a position, newest first. Position zero is the end of
// the log. The answer's Version is the position for the next page. It is zero in the last page, which ends with a Coverage.
type PageQuestion struct{ Before uint64 }

// A Coverage says how far back a log reaches.
type Coverage struct {
	Began   time.Duration // Began is the age of the log.
	Thinned time.Duration // Thinned is the age of the latest event that was left out, or at least Began if none was.
	// Complete is true unless the member is still copying the records of others.
	Complete bool
}

// Size implements wire.NodeMessage.
func (q UnsentQuestion) Size() int { return len(q.Prefix) }

// Size implements wire.NodeMessage.
func (PageQuestion) Size() int { return 0 }

// Size implements wire.NodeMessage.
func (Coverage) Size() int { return 0 }

// A Filter selects the records of the names with a prefix that lasted into the given time before now.
type Filter struct {
	Prefix string
	Within time.Duration
}

// A Result is the answer to a Filter.
type Result struct {
	Coverage
	Records []Record
}
