package transport

import (
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
)

// These are sizes, in bytes.
const (
	minSecret     = 16
	maxHelloSize  = 1 << 10
	maxPacketSize = 4 << 10
	// maxDatagramSize has room for a view of the largest cluster. A datagram above a link's MTU is sent in fragments,
	// and if those are dropped, the stream still carries the message.
	maxDatagramSize = 8 << 10
	// maxRenewalSize has room for the largest datagram to a guest.
	maxRenewalSize = 256 + 10*guests.MaxEnded
	maxUDPSize     = 1 << 16
	// maxHeaderSize limits the metadata of a gRPC call.
	maxHeaderSize = 16 << 10
	// flowWindow is fixed, because gRPC would otherwise ping after each message to measure the link.
	flowWindow = 1 << 20
)

// These limit counts.
const (
	maxAcceptSecrets = 7
	// maxPeers limits the addresses that have writers. They are those passed to Keep, and those sent to since.
	maxPeers = 2 * wire.MaxPeers
	// maxControls limits the queue for one peer. When it is full, the oldest control is dropped.
	maxControls = 64
	// maxPackets limits the queue in each direction. When it is full, the newest packet is dropped.
	maxPackets = 64
	// maxPolled limits the packets that one poll handles.
	maxPolled = 4096
	// maxAwaitingHello limits the inbound connections that have not sent a hello. Beyond it, the oldest is closed.
	maxAwaitingHello = 1024
	// maxHandshakingPeers limits the connections of members that have not authenticated. Beyond it, the oldest is
	// closed.
	maxHandshakingPeers = 256
	// maxPeerConns limits the authenticated connections of members. Beyond it, the newest is refused.
	maxPeerConns = 1024
	// maxClients does the same for clients. It allows for a member's own guests, those handed off to it, and commands.
	maxClients = 2*guests.MaxGuests + 1024
	// maxTurns limits the clients that begin their handshakes at the same time.
	maxTurns = 16
	// maxWaitNotices limits the notices for which a client goes on waiting for its turn. They last for over three minutes.
	maxWaitNotices = 10
	// MaxStreams limits the concurrent calls on one connection.
	MaxStreams = 128
)

// These are timeouts and intervals.
const (
	resolveTimeout = 5 * time.Second
	// connectTimeout is short, because TCP's own retries back off and would be slow to notice a repaired link.
	connectTimeout   = 2 * time.Second
	handshakeTimeout = 4 * time.Second
	// dialGap is the least time between two dials of one writer.
	dialGap = 100 * time.Millisecond
	// refusalGap replaces dialGap after the peer has refused a connection.
	refusalGap = time.Second
	// redialGrace is how long a new connection is exempt from Redial.
	redialGrace = time.Second
	// probeAfter is how long an inbound connection may be idle before it is probed. After twice this time it is closed.
	probeAfter = 20 * time.Second
	// maxTurn is the longest that one client's handshake delays the start of another's.
	maxTurn = 10 * time.Millisecond
	// firstWaitNotice is how long a client waits for its turn before it is told that it is waiting.
	firstWaitNotice = 200 * time.Millisecond
	// flushTimeout is how long Close tries to send what is queued.
	flushTimeout = 250 * time.Millisecond
)

// handshakeLimit returns the time allowed for a handshake: handshakeTimeout, or half of a long lease. Nodes that meet
// make a dozen handshakes at once. On a slow link, each one that times out is retried and adds to the congestion.
func (id *identity) handshakeLimit() time.Duration {
	return max(handshakeTimeout, id.pace.Stretch(time.Second))
}

// idleLimit returns probeAfter, stretched by the node's pace.
func (id *identity) idleLimit() time.Duration {
	return min(id.pace.Stretch(probeAfter), system.MaxIdle)
}
