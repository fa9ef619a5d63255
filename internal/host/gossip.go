package host

import (
	"context"
	"net"
	"net/netip"
)

// Gossip is discovery's share of a node's port. Whatever passes through it is authenticated and
// encrypted as the node's other traffic is. Its channels are never closed.
type Gossip struct {
	Addr    netip.AddrPort // The advertised address.
	Network Network        // For resolving names.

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
