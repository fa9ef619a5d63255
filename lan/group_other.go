//go:build !linux

package lan

import (
	"net"
	"net/netip"
)

// listenGroup returns a socket that receives what is sent to group on link. It binds the wildcard address, because not
// every system can bind a group's address and then send from the socket.
func listenGroup(link *net.Interface, group netip.AddrPort) (*net.UDPConn, error) {
	return net.ListenMulticastUDP("udp", link, net.UDPAddrFromAddrPort(group))
}
