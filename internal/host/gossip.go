package host

import (
	"context"
	"errors"
	"net"
	"net/netip"
)

// MaxPacket is the most data that Send should get. With headers for IPv6 (40 bytes), UDP (8) and the
// cluster (8), and a seal (28), it fills the 1,280 bytes that every IPv6 link and any usual VPN carries.
const MaxPacket = 1280 - 40 - 8 - 8 - 28

// ErrSelf is what Dial returns for an address that leads back to this node.
var ErrSelf = errors.New("it is another address of this node")

// Gossip is discovery's share of a node's port. Whatever passes through it is authenticated and
// encrypted as the node's other traffic is. Its channels are never closed.
type Gossip struct {
	Addr    netip.AddrPort // The advertised address.
	Bound   netip.AddrPort // Where the node listens. An unspecified address means every interface.
	Network Network        // For resolving names.
	Pace    Pace

	// Relocate looks at the machine's addresses, and returns the one that is advertised from now on.
	// The error says why peers cannot reach that, and the remedy. It has one caller at a time.
	Relocate func() (netip.AddrPort, error)

	SetSite    func(uint64)        // See Caller.
	Candidates func() []netip.Addr // See Caller. Only Relocate changes the result.

	Send    func(data []byte, to netip.AddrPort) // Never blocks. Nil if the node has no key for packets.
	Packets <-chan Packet

	Dial    func(ctx context.Context, addr string) (net.Conn, error)
	Streams <-chan net.Conn
}

// A Packet is a datagram from a node of this cluster.
type Packet struct {
	Data []byte
	From net.Addr
}
