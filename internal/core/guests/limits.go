package guests

import "github.com/peerlock/peerlock/internal/wire"

// These limits bound what guests can cost a host. See [Op] for the weight of a call.
const (
	// MaxGuests is the most sessions that guests may open at one host.
	MaxGuests = 2048
	// MaxWeight is the most that the calls of one session may weigh.
	MaxWeight = 1 << 14
	// MaxHostWeight is the most that the calls of all sessions at one host may weigh.
	MaxHostWeight = 1 << 18
	// MaxRate is the weight a second that a guest may request. A host reads more slowly from a faster guest.
	MaxRate = 200_000
)

// These limits bound one message.
const (
	// MaxItems is the most calls, releases, receipts or updates in a message.
	MaxItems = 1024
	// MaxBytes is the most bytes of names and notes in all the calls of a request, and therefore in one call.
	MaxBytes = 256 << 10
	// MaxLosses is the most losses in a request.
	MaxLosses = 4
	// MaxEnded is the most ended holds in a renewal. A host answers no ping of a session that has more.
	MaxEnded = 100
	// MaxWithdrawals is the most withdrawals in a request. A request with withdrawals has no calls.
	MaxWithdrawals = MaxBytes / wire.MaxLockName
)
