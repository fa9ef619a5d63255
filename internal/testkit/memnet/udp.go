package memnet

import (
	"bytes"
	"net"
	"net/netip"
	"time"
)

// maxPackets is how many unread packets a socket keeps. It drops the rest.
const maxPackets = 256

type packetConn struct {
	host    *Host
	addr    netip.AddrPort
	queue   []packet
	closed  bool
	readBy  time.Time
	changed signal
}

type packet struct {
	data []byte
	from netip.AddrPort
	due  time.Time
}

// LargestPacket returns the most bytes that any host has sent in one packet.
func (n *Network) LargestPacket() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.largestPacket
}

func (s *packetConn) ReadFrom(b []byte) (int, net.Addr, error) {
	n := s.host.net
	n.mu.Lock()
	defer n.mu.Unlock()
	for {
		switch {
		case s.closed:
			return 0, nil, s.fail("read", net.ErrClosed)
		case passed(s.readBy):
			return 0, nil, s.fail("read", errTimeout)
		case len(s.queue) == 0:
			n.wait(&s.changed, nil, s.readBy)
		case !passed(s.queue[0].due):
			n.wait(&s.changed, nil, earlier(s.readBy, s.queue[0].due))
		default:
			p := s.queue[0]
			s.queue = s.queue[1:]
			return copy(b, p.data), net.UDPAddrFromAddrPort(p.from), nil
		}
	}
}

func (s *packetConn) WriteTo(b []byte, addr net.Addr) (int, error) {
	to, err := netip.ParseAddrPort(addr.String())
	if err != nil {
		return 0, s.fail("write", err)
	}
	h, n := s.host, s.host.net
	n.mu.Lock()
	defer n.mu.Unlock()
	if s.closed {
		return 0, s.fail("write", net.ErrClosed)
	}
	n.largestPacket = max(n.largestPacket, len(b))
	peer := h.route(to.Addr())
	if reachable := peer != nil && n.open(h, peer); reachable && !h.noUDP && !peer.noUDP {
		if r := peer.sockets[to.Port()]; r != nil && serves(r.addr, to) && len(r.queue) < maxPackets {
			from := netip.AddrPortFrom(h.source(to.Addr()), s.addr.Port())
			r.queue = append(r.queue, packet{bytes.Clone(b), from, time.Now().Add(n.delay)})
			r.changed.raise()
		}
	}
	return len(b), nil
}

func (s *packetConn) Close() error {
	s.host.net.mu.Lock()
	defer s.host.net.mu.Unlock()
	s.close()
	return nil
}

func (s *packetConn) close() {
	if !s.closed {
		s.closed = true
		delete(s.host.sockets, s.addr.Port())
		s.changed.raise()
	}
}

func (s *packetConn) fail(op string, err error) error {
	return &net.OpError{Op: op, Net: "udp", Source: s.LocalAddr(), Err: err}
}

func (s *packetConn) LocalAddr() net.Addr { return net.UDPAddrFromAddrPort(s.addr) }

func (s *packetConn) SetDeadline(t time.Time) error { return s.SetReadDeadline(t) }

// SetWriteDeadline has nothing to do: a write never waits.
func (s *packetConn) SetWriteDeadline(time.Time) error { return nil }

func (s *packetConn) SetReadDeadline(t time.Time) error {
	s.host.net.mu.Lock()
	defer s.host.net.mu.Unlock()
	s.readBy = t
	s.changed.raise()
	return nil
}
