package lan

import (
	"cmp"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// listenGroup returns a socket that receives only what is sent to group on link. Package net would bind the wildcard
// address, and would then receive unicast packets that are meant for another responder on the port, such as Avahi.
func listenGroup(link *net.Interface, group netip.AddrPort) (*net.UDPConn, error) {
	family, join := unix.AF_INET, joinIPv4
	if group.Addr().Is6() {
		family, join = unix.AF_INET6, joinIPv6
	}
	fd, err := unix.Socket(family, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	file := os.NewFile(uintptr(fd), "mdns")
	defer file.Close()
	// Another responder may have used either option to share the port.
	err = cmp.Or(
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1),
		join(fd, link, group),
	)
	if err != nil {
		return nil, err
	}
	socket, err := net.FilePacketConn(file)
	if err != nil {
		return nil, err
	}
	return socket.(*net.UDPConn), nil
}

func joinIPv4(fd int, link *net.Interface, group netip.AddrPort) error {
	ip := group.Addr().As4()
	return cmp.Or(
		unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_MULTICAST_ALL, 0), // Ignore links that other sockets have joined.
		unix.Bind(fd, &unix.SockaddrInet4{Addr: ip, Port: int(group.Port())}),
		unix.SetsockoptIPMreqn(fd, unix.IPPROTO_IP, unix.IP_ADD_MEMBERSHIP, &unix.IPMreqn{Multiaddr: ip, Ifindex: int32(link.Index)}),
	)
}

func joinIPv6(fd int, link *net.Interface, group netip.AddrPort) error {
	ip, index := group.Addr().As16(), uint32(link.Index)
	return cmp.Or(
		unix.Bind(fd, &unix.SockaddrInet6{Addr: ip, Port: int(group.Port()), ZoneId: index}),
		unix.SetsockoptIPv6Mreq(fd, unix.IPPROTO_IPV6, unix.IPV6_JOIN_GROUP, &unix.IPv6Mreq{Multiaddr: ip, Interface: index}),
	)
}
