//go:build unix

package system

import (
	"cmp"
	"net"
	"net/netip"
	"syscall"
)

// A datagramSocket is a UDP socket that can be polled, and written without a lock. Package net holds a lock during each
// read or write, and in a busy program the goroutine that holds it may not run for seconds.
type datagramSocket struct {
	net.PacketConn
	raw  syscall.RawConn
	ipv4 bool // ipv4 is false for a socket of IPv6, which takes IPv4 addresses in their mapped form.
}

// withPolling wraps a UDP socket in a datagramSocket. It closes the socket if that fails.
func withPolling(conn net.PacketConn) (net.PacketConn, error) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return &datagramSocket{PacketConn: conn, raw: raw, ipv4: len(conn.LocalAddr().(*net.UDPAddr).IP) == net.IPv4len}, nil
}

func (s *datagramSocket) PollFrom(buffer []byte) (n int, from net.Addr, ok bool) {
	var source syscall.Sockaddr
	_ = s.raw.Control(func(fd uintptr) { n, source, _ = syscall.Recvfrom(int(fd), buffer, 0) }) // An error leaves source nil.
	switch source := source.(type) {
	case *syscall.SockaddrInet4:
		return n, &net.UDPAddr{IP: source.Addr[:], Port: source.Port}, true
	case *syscall.SockaddrInet6:
		return n, &net.UDPAddr{IP: source.Addr[:], Port: source.Port}, true
	}
	return 0, nil, false
}

// WriteTo sends a packet to a *net.UDPAddr. If the socket's buffer is full it fails, and does not wait.
func (s *datagramSocket) WriteTo(data []byte, addr net.Addr) (int, error) {
	to := s.sockaddr(addr.(*net.UDPAddr).AddrPort())
	var sendErr error
	err := s.raw.Control(func(fd uintptr) { sendErr = syscall.Sendto(int(fd), data, 0, to) })
	if err = cmp.Or(err, sendErr); err != nil {
		return 0, &net.OpError{Op: "write", Net: "udp", Source: s.LocalAddr(), Addr: addr, Err: err}
	}
	return len(data), nil
}

func (s *datagramSocket) sockaddr(to netip.AddrPort) syscall.Sockaddr {
	if ip := to.Addr().Unmap(); s.ipv4 && ip.Is4() {
		return &syscall.SockaddrInet4{Addr: ip.As4(), Port: int(to.Port())}
	}
	return &syscall.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}
}
