package transport

import (
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/host"
	"github.com/peerlock/peerlock/internal/wire"
)

// Sizes, in bytes.
const (
	minSecret     = 16
	maxHelloSize  = 1 << 10
	maxPacketSize = 4 << 10
	maxHeaderSize = 16 << 10 // The metadata of a gRPC call.
	flowWindow    = 1 << 20  // Fixed, since gRPC would otherwise ping after each message to measure the link.
)

// Counts.
const (
	maxAcceptSecrets = 7
	maxPeers         = 2 * wire.MaxPeers         // Addresses with writers: those of Keep, and those sent to since.
	maxControls      = 64                        // Queued for one peer. The oldest gives way.
	maxPackets       = 64                        // Queued each way. The newest is dropped.
	maxStrangers     = 1024                      // Inbound connections that have yet to say hello. The oldest gives way.
	maxGreeting      = 256                       // Those of peers that have yet to authenticate. The same.
	maxInbound       = 1024                      // Those of peers that have. The newest is refused.
	maxClients       = 2*guests.MaxGuests + 1024 // The same of clients: a member's own guests, those that it inherits, and commands.
	maxTurns         = 16                        // Clients that begin their handshakes at once.
	maxStreams       = 128                       // Calls at once on one connection.
)

// Times.
const (
	resolveTimeout   = 5 * time.Second
	connectTimeout   = 2 * time.Second // Short, since TCP's own retries back off and would miss a healed link.
	handshakeTimeout = 4 * time.Second
	dialGap          = 100 * time.Millisecond // The least time between dials of one writer.
	refusalGap       = time.Second            // The same once a node has turned it away.
	probation        = time.Second            // How long a new connection is safe from Redial.
	probeAfter       = 20 * time.Second       // A quiet inbound connection is probed after this, and closed after twice this.
	turnLasts        = 10 * time.Millisecond  // The longest that a client's handshake keeps the next from beginning.
	flushTimeout     = 250 * time.Millisecond
)

// handshakeLasts is handshakeTimeout at the node's pace: half of a long lease. Nodes that meet make a
// dozen handshakes at once, and on a narrow link each that is cut short only adds to the crowd.
func (id *identity) handshakeLasts() time.Duration {
	return max(handshakeTimeout, id.pace.Stretch(time.Second))
}

// quietLasts is probeAfter at the node's pace.
func (id *identity) quietLasts() time.Duration {
	return min(id.pace.Stretch(probeAfter), host.MaxIdle)
}
