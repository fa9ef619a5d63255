package guests

import (
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// Limits. A call weighs one for each of its names or places, and an inspection 256.
const (
	MaxGuests     = 2048    // Sessions at one host.
	MaxWeight     = 1 << 14 // Of one guest's holds and waits.
	MaxHostWeight = 1 << 18 // Of those of all the guests of a host.
	MaxRate       = 200_000 // Weight a second that a guest may ask for. A host reads more slowly from one that is faster.

	MaxItems = 1024      // Calls, ends or updates in one message,
	MaxBytes = 256 << 10 // and bytes of names and notes in one call, or in all of a message's.

	MaxWithdrawals = MaxBytes / wire.MaxLockName // In one message, which then has no calls.

	inspectionWeight = 256
	askWeight        = 4 // Towards MaxRate only, as is one for each end.
)

// An Ask is a message from a guest to its host.
type Ask struct {
	Hello *Hello    // In the first on a line, and in no other.
	Sent  wire.Time // By the guest's clock.
	Ping  bool      // It wants News even if there is none.
	Calls []Call
	Ends  []uint64 // The calls that it has let go of.
	Bye   bool     // It has let go of all, and ends the session.

	Receipts    []uint64 // The calls with a window whose grants it has taken.
	Withdrawals []Withdrawal
}

// A Hello begins or resumes a session.
type Hello struct {
	Session uint64 // Random.
	Name    string
	Resume  bool
	Host    string   // The own address of the member at which the guest takes the session to be. See Relay.
	Holds   []uint64 // The calls that the guest takes to hold.

	Command bool // It is "peerlock run", which is served even without AllowGuests.
}

// A Call asks for a lock, or for an inspection of Name.
type Call struct {
	ID      uint64
	Within  uint64 // The ID of a hold, or zero.
	Inspect bool
	Watch   bool      // With Inspect: of the holders alone, and again at each change.
	Made    wire.Time // With a Window: by the host's clock, the call was made no earlier.
	locks.Spec
}

func (c *Call) weight() int {
	if c.Inspect && !c.Watch {
		return inspectionWeight
	}
	return max(len(c.Names), c.Limit, 1)
}

// Size returns what the call counts towards MaxBytes.
func (c *Call) Size() int {
	size := len(c.Name) + len(c.Note)
	for _, name := range c.Names {
		size += len(name) + 3 // Its tag and length.
	}
	return size
}

// News is a message from a host to a guest.
type News struct {
	Updates []Update

	// Apart from those that the updates end, the guest's holds are certain until Echo + Certain.
	Echo    wire.Time // The Sent of the latest Ask.
	Certain time.Duration
	Lease   time.Duration
	Clock   wire.Time  // The host's own.
	View    *wire.View // If it is new to this line.
	Host    string     // The host's own address. It comes with each View.

	Farewell Farewell // Nothing follows one.
	Detail   string   // The heir's address; or for people, the reason for a farewell or for a Certain of zero.
}

// An Update is the present state of a call.
type Update struct {
	ID uint64
	locks.Snapshot
	Report *locks.Report // Of an inspection.
}

// A Farewell says why a host ends a line. The numbers are part of the wire format.
type Farewell uint8

// The farewells.
const (
	Stay      Farewell = iota
	Gone               // It has no such session any more, or is closing.
	Moved              // The session is with an heir.
	Unwelcome          // It takes no guests, or no more.
)
