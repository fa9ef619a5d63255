package transport

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"net"
	"net/netip"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
)

// A datagramKind is the second byte of a datagram. In a packet of gossip, that byte is the kind of security, which is
// lower. The numbers are part of the wire format.
type datagramKind byte

const (
	controlDatagram datagramKind = 0x80 + iota
	guestRequest
	guestResponse
)

// A datagramKey encrypts the datagrams to one member's process, and that member's responses to guests. The member
// draws it when it starts, and sends it at the end of each handshake. So it serves for every kind of security, and no
// datagram outlives the process for which it was sealed.
type datagramKey [32]byte

func newDatagramKey() (key datagramKey) {
	_, _ = rand.Read(key[:]) // It never fails.
	return key
}

// A sealer seals and opens datagrams with one key. It does not detect replays, which the state machines do.
type sealer struct{ aead cipher.AEAD }

func newSealer(key datagramKey) sealer {
	block, _ := aes.NewCipher(key[:]) // Neither call fails with a key of this size.
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer{aead}
}

// send seals data and sends it. A datagram that is too large or cannot be sent is lost like any other.
func (s sealer) send(from net.PacketConn, to net.Addr, kind datagramKind, data []byte) {
	header := []byte{wire.Version, byte(kind)}
	if packet := s.aead.Seal(bytes.Clone(header), nil, data, header); len(packet) <= maxDatagramSize {
		_, _ = from.WriteTo(packet, to)
	}
}

// open returns a copy of the data in a packet, if the packet is a datagram of the given kind under this key.
func (s sealer) open(packet []byte, kind datagramKind) ([]byte, bool) {
	header := []byte{wire.Version, byte(kind)}
	body, ok := bytes.CutPrefix(packet, header)
	if !ok {
		return nil, false
	}
	data, err := s.aead.Open(nil, nil, body, header)
	return data, err == nil
}

// A Route is what a handshake has shown of how to reach a member's process by datagram. It stays valid when the
// connection ends.
type Route struct {
	network system.Network
	local   netip.Addr // local is the address from which the connection was made.
	remote  net.Addr
	sealer  sealer
}

func (id *identity) newRoute(c net.Conn, addr string, key datagramKey) Route {
	local, _ := netip.ParseAddrPort(c.LocalAddr().String()) // Both addresses belong to a TCP connection.
	remote, _ := netip.ParseAddrPort(addr)
	return Route{network: id.network, local: local.Addr().Unmap(), remote: net.UDPAddrFromAddrPort(remote), sealer: newSealer(key)}
}

// sendDatagram sends a control, if a handshake has brought the key of the peer at addr.
func (t *Transport) sendDatagram(addr string, c wire.Control) {
	if p := t.known(addr); p != nil {
		if route := p.route.Load(); route != nil {
			route.sealer.send(t.socket, route.remote, controlDatagram, codec.EncodeControl(c))
		}
	}
}

// Poll handles the packets that have arrived and that nothing has read yet, and reports whether there were any. They
// show that the program is too busy for the goroutine that reads the port.
func (t *Transport) Poll() bool { return t.socket.poll() }

func (t *Transport) onPacket(packet []byte, from net.Addr) {
	if data, ok := t.sealer.open(packet, controlDatagram); ok {
		if c, err := codec.DecodeDatagram(data); err != nil {
			t.log.Write(zap.WarnLevel, "ignored a malformed message from a peer", zap.Error(err))
		} else {
			t.handlers.Control(c)
		}
	} else if request, ok := t.sealer.open(packet, guestRequest); ok && t.handlers.GuestDatagram != nil {
		t.handlers.GuestDatagram(request, func(response []byte) { t.sealer.send(t.socket, from, guestResponse, response) })
	} else if !t.packets.receive(packet, from) {
		t.log.Write(zap.DebugLevel, "dropped a packet from outside the cluster", zap.Stringer("from", from))
	}
}

// A GuestSocket carries a guest's datagrams to and from one member. It is safe for concurrent use.
type GuestSocket struct {
	socket *socket
	sealer sealer
	to     net.Addr
	end    context.CancelFunc
	ended  chan struct{}
}

// Open opens a UDP port from which a guest can use the route. Until Close, handle is called with each response, from
// any goroutine that reads or polls.
func (r Route) Open(handle func(response []byte)) (*GuestSocket, error) {
	conn, err := r.network.ListenPacket(netip.AddrPortFrom(r.local, 0).String())
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.Background())
	g := &GuestSocket{sealer: r.sealer, to: r.remote, end: end, ended: make(chan struct{})}
	g.socket = &socket{conn, func(packet []byte, _ net.Addr) {
		if response, ok := g.sealer.open(packet, guestResponse); ok {
			handle(response)
		}
	}}
	go func() {
		defer close(g.ended)
		g.socket.read(life, maxRenewalSize, func(error) {}) // A guest that gets no datagrams relies on its stream.
	}()
	return g, nil
}

// Send sends a request. It never blocks.
func (g *GuestSocket) Send(request []byte) { g.sealer.send(g.socket, g.to, guestRequest, request) }

// Poll is like [Transport.Poll].
func (g *GuestSocket) Poll() bool { return g.socket.poll() }

// Close frees the port, and waits for the goroutine that reads it. It must not be called from the handler.
func (g *GuestSocket) Close() {
	g.end()
	_ = g.socket.Close()
	<-g.ended
}
