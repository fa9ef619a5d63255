package guests

import (
	"time"

	"github.com/peerlock/peerlock/internal/core/history"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// A Request is a message from a guest to its host. It batches whatever the guest has to say.
type Request struct {
	// Standby is set in the first request on a standby connection. That request has nothing else.
	Standby *Standby
	// Prepared is the Successor of a response, once the guest has a standby connection to it or has given up on one (G4).
	Prepared string

	Hello *Hello    // Hello is set in the first request of a session on a connection, and in no other.
	Sent  wire.Time // Sent is when the request was sent, by the guest's clock.
	Ping  bool      // Ping asks for a response even if no call has changed.
	Bye   bool      // Bye releases every call and ends the session.

	Calls    []Call   // Calls are new, or are repeated on a new connection.
	Releases []uint64 // Releases has the IDs of the calls that the guest has unlocked or cancelled.

	Receipts    []uint64     // Receipts has the IDs of the calls of Once whose grants have reached their callers.
	Withdrawals []Withdrawal // Withdrawals are for the calls of Once that have ended without a grant.

	Losses []history.Record // Losses has holds that the guest has lost, for the history. Each is sent once.
}

// A Standby asks a member to keep a connection that carries no session yet. The member answers with [StandingBy]. The guest
// can later resume its session there in one round trip, with no handshake.
type Standby struct {
	Host string // Host is the address of the member that the connection is meant to reach (G5).
}

// A Hello opens or resumes a session.
type Hello struct {
	Session uint64 // Session is a random ID, which the guest chooses. It stays the same through a handoff.
	Name    string // Name is the guest's name, for people.
	Command bool   // Command is true for "peerlock run", which is served even without AllowGuests.

	Resume bool     // Resume is true once any host has answered for the session.
	Host   string   // Host is the address of the member that the guest believes to have the session (G5).
	Holds  []uint64 // Holds has the IDs of the calls that the guest believes to hold. The host reports those it lacks as lost.
}

// A Call is an operation with an ID. The ID is not zero, and is unique within its session.
type Call struct {
	ID uint64
	Op Op
}

// An Op is what a call asks for: an [Acquire], an [Inspect], a [Watch] or a [History].
type Op interface {
	// Weight returns what the call counts towards MaxWeight, MaxHostWeight and MaxRate.
	Weight() int
	// Size returns what the call counts towards MaxBytes.
	Size() int
}

// An Acquire asks for a lock of any kind. The host reports each change of its state in an [Update].
type Acquire struct {
	// Spec says which lock is wanted. Its fields Within, Guest and Uncertainty are not sent: the host fills them in.
	locks.Spec
	// Outer is the ID of the hold within which the call is made, or zero.
	Outer uint64
	// Earliest is, for a call of Once, the earliest time at which it can have been made, by the host's clock.
	Earliest wire.Time
}

// Weight is one for each name.
func (a Acquire) Weight() int { return max(len(a.Names), 1) }

// Size counts the names and the note.
func (a Acquire) Size() int {
	const tagAndLength = 3
	size := len(a.Name) + len(a.Note)
	for _, name := range a.Names {
		size += len(name) + tagAndLength
	}
	return size
}

// An Inspect asks who holds and awaits a name, or every name if Name is empty. The host sends one [Answer].
type Inspect struct {
	Name  string
	Scope locks.Scope
}

// Weight is high for a list of all requests, to which each member may add a thousand entries.
func (i Inspect) Weight() int {
	if i.Scope != locks.AllRequests {
		return 1
	}
	return 256
}

// Size counts the name.
func (i Inspect) Size() int { return len(i.Name) }

// A Watch subscribes to the holders of a name. The host sends an [Answer] at first, and another at each change.
type Watch struct{ Name string }

// Weight is that of a plain lock.
func (Watch) Weight() int { return 1 }

// Size counts the name.
func (w Watch) Size() int { return len(w.Name) }

// A History asks for the cluster's notable events. The host sends one [Answer].
type History struct{ history.Filter }

// Weight is high, because the answer may be large.
func (History) Weight() int { return 1024 }

// Size counts the prefix.
func (h History) Size() int { return len(h.Prefix) }

// A Withdrawal cancels the window that a call of Once may have opened at any member.
//
// A guest may make such a call at several hosts in turn, and no host knows whether the guest has taken another's grant.
// So only the guest can say what became of the call. It sends a receipt for a grant that has reached its caller, and a
// withdrawal for a call that has ended without one (O5).
type Withdrawal struct {
	Name   string
	Caller uint64
	Window time.Duration
}
