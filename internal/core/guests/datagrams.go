package guests

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A Ping is a datagram that asks a host to renew a guest lease (G6). It may be lost, late, reordered or replayed.
type Ping struct {
	Session uint64
	Sent    wire.Time // Sent is when the ping was sent, by the guest's clock. It is higher in each ping of a session.
}

// A Renewal is the datagram that answers a [Ping]. It is true whenever it arrives, and however often.
type Renewal struct {
	Session    uint64
	Echo       wire.Time     // Echo is the Sent of the ping.
	GuestLease time.Duration // GuestLease is for how long after Echo the session's holds are certain, except those in Ended.
	Ended      []uint64      // Ended has the IDs of the holds that the host has ended, and that the guest has not released.
}
