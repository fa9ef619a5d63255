package transport

import (
	"bytes"
	"context"
	"crypto/sha256"
	"net"
	"net/netip"
	"slices"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/shell/ratelog"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
)

// packets carries gossip's datagrams. Each has a header that identifies the wire version and the cluster, followed by
// the data. The data is encrypted if there is a secret. So nodes that refuse each other's connections also ignore each
// other's gossip.
type packets struct {
	id     *identity
	socket net.PacketConn
	log    *ratelog.Log
	header []byte
	in     chan system.Packet
	out    chan datagram
}

type datagram struct {
	data []byte
	to   netip.AddrPort
}

func newPackets(id *identity, socket net.PacketConn, log *ratelog.Log) *packets {
	cluster := sha256.Sum256([]byte(id.cluster))
	return &packets{
		id: id, socket: socket, log: log, header: slices.Concat([]byte{wire.Version, byte(id.security())}, cluster[:6]),
		in: make(chan system.Packet, maxPackets), out: make(chan datagram, maxPackets),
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
	case p.out <- datagram{p.seal(data), to}:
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

func (p *packets) read(life context.Context) {
	buffer := make([]byte, 1<<16) // Windows fails a read if the datagram does not fit.
	for {
		n, from, err := p.socket.ReadFrom(buffer)
		if err != nil {
			p.log.Write(zap.WarnLevel, "cannot read packets", zap.Error(err))
			if !sleep(life, dialGap) {
				return
			}
			continue
		}
		data, ok := p.open(buffer[:n])
		if !ok {
			p.log.Write(zap.DebugLevel, "dropped a packet from outside the cluster", zap.Stringer("from", from))
			continue
		}
		select {
		case p.in <- system.Packet{Data: data, From: from}:
		default:
		}
	}
}
