package system

import (
	"context"
	"errors"
	"net"
	"net/netip"
)

// MaxPacket is the largest payload to pass to Gossip.Send. Every IPv6 link and any usual VPN carries 1,280 bytes. The
// IPv6 header takes 40 of them, the UDP header 8, the cluster's header 8, and encryption 28.
const MaxPacket = 1280 - 40 - 8 - 8 - 28

// ErrSelf is what Dial returns for an address that leads back to this node.
var ErrSelf = errors.New("it is another address of this node")

// Gossip is the interface through which discovery uses a node's port. Its traffic is authenticated and encrypted like
// the node's other traffic. Its channels are never closed.
type Gossip struct {
	Addr    netip.AddrPort // Addr is the advertised address.
	Bound   netip.AddrPort // Bound is where the node listens. An unspecified address means every interface.
	Network Network        // Network resolves names.
	Pace    Pace

	// Relocate reads the machine's addresses, and returns the address that the node advertises from then on. If peers
	// cannot reach that address, the error gives the cause and the remedy. Calls must not overlap.
	Relocate func() (netip.AddrPort, error)

	// SetSite implements [Caller.SetSite].
	SetSite func(uint64)
	// Candidates implements [Caller.Candidates]. Its result changes only during a call of Relocate.
	Candidates func() []netip.Addr

	// Send sends a datagram without blocking. It is nil if the node has no key with which to encrypt datagrams.
	Send func(data []byte, to netip.AddrPort)
	// Packets delivers the datagrams that arrive.
	Packets <-chan Packet

	// Dial opens a gossip stream to a node.
	Dial func(ctx context.Context, addr string) (net.Conn, error)
	// Streams delivers the gossip streams that other nodes open.
	Streams <-chan net.Conn
}

// A Packet is a datagram from a node of this cluster.
type Packet struct {
	Data []byte
	From net.Addr
}
