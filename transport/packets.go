package transport

import (
	"bytes"
	"context"
	"crypto/sha256"
	"net"
	"net/netip"
	"slices"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
)

// packets carries gossip's packets. Each has a header that identifies the wire version and the cluster, followed by
// the data. The data is encrypted if there is a secret. So nodes that refuse each other's connections also ignore each
// other's gossip.
type packets struct {
	id     *identity
	socket net.PacketConn
	header []byte
	in     chan system.Packet
	out    chan outgoingPacket
}

type outgoingPacket struct {
	data []byte
	to   netip.AddrPort
}

func newPackets(id *identity, socket net.PacketConn) *packets {
	cluster := sha256.Sum256([]byte(id.cluster))
	return &packets{
		id: id, socket: socket, header: slices.Concat([]byte{wire.Version, byte(id.security())}, cluster[:6]),
		in: make(chan system.Packet, maxPackets), out: make(chan outgoingPacket, maxPackets),
	}
}

// usable reports whether packets can be sent. Certificates without a secret provide no key to encrypt them.
func (p *packets) usable() bool { return len(p.id.keys) > 0 || p.id.security() == unsecured }

func (p *packets) seal(data []byte) []byte {
	if len(p.id.keys) == 0 {
		return slices.Concat(p.header, data)
	}
	return p.id.keys[0].packets.Seal(bytes.Clone(p.header), nil, data, p.header)
}

// open returns a copy of the data in a packet, if it is from this cluster.
func (p *packets) open(packet []byte) ([]byte, bool) {
	body, ok := bytes.CutPrefix(packet, p.header)
	if !ok || len(body) == 0 || len(packet) > maxPacketSize {
		return nil, false
	}
	if p.id.security() == unsecured {
		return bytes.Clone(body), true
	}
	for _, k := range p.id.keys {
		if data, err := k.packets.Open(nil, nil, body, p.header); err == nil {
			return data, true
		}
	}
	return nil, false
}

func (p *packets) send(data []byte, to netip.AddrPort) {
	select {
	case p.out <- outgoingPacket{p.seal(data), to}:
	default:
	}
}

func (p *packets) write(life context.Context) {
	for {
		select {
		case d := <-p.out:
			_, _ = p.socket.WriteTo(d.data, net.UDPAddrFromAddrPort(d.to)) // Gossip expects losses.
		case <-life.Done():
			return
		}
	}
}

// receive passes a packet on to gossip, and reports whether it is from this cluster.
func (p *packets) receive(packet []byte, from net.Addr) bool {
	data, ok := p.open(packet)
	if ok {
		select {
		case p.in <- system.Packet{Data: data, From: from}:
		default:
		}
	}
	return ok
}
