package lan

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

const (
	mdnsPort  = 5353
	maxPacket = 9000 // The largest that mDNS allows.

	// announcements is how many of an endpoint's first queries are accompanied by an unsolicited answer (RFC 6762,
	// section 8.3). The announcements reach nodes whose own queries have become rare.
	announcements = 3
)

// An endpoint sends and answers mDNS queries at one of the machine's addresses. It sends queries from a port of its
// own, and the answers come back there by unicast. So its socket on port 5353 needs to receive only multicast.
type endpoint struct {
	zone  zone // A guest's zone has port 0, and is never sent.
	link  int  // link is the index of the interface that has the address.
	group netip.AddrPort
	cache cache

	querier   *net.UDPConn
	listener  *net.UDPConn // listener is on port 5353. It is nil for a guest that cannot bind that port.
	announced int
	readers   sync.WaitGroup
}

func openEndpoint(link *net.Interface, z zone) (*endpoint, error) {
	ip := z.addr.Addr()
	s := &endpoint{zone: z, link: link.Index, group: netip.AddrPortFrom(netip.MustParseAddr("224.0.0.251"), mdnsPort)}
	if ip.Is6() {
		s.group = netip.AddrPortFrom(netip.MustParseAddr("ff02::fb").WithZone(link.Name), mdnsPort)
	}
	var err error
	if s.querier, err = net.ListenUDP("udp", &net.UDPAddr{IP: ip.AsSlice()}); err == nil {
		err = s.sendOn(link, s.querier)
	}
	if err != nil {
		s.close()
		return nil, fmt.Errorf("cannot send an mDNS query: %w", err)
	}
	if s.listener, err = listenGroup(link, s.group); err == nil {
		err = s.sendOn(link, s.listener)
	}
	if err != nil && s.answers() {
		s.close()
		return nil, fmt.Errorf("cannot answer by mDNS on %s (%w): check that no program keeps UDP port 5353 to itself", link.Name, err)
	}
	s.readers.Go(func() { s.read(s.querier) })
	if s.listener != nil {
		s.readers.Go(func() { s.read(s.listener) })
	}
	return s, nil
}

// sendOn makes a socket send its multicast on link. This is needed because a network without a gateway has no route for
// multicast. RFC 6762, section 11, specifies the hop limit.
func (s *endpoint) sendOn(link *net.Interface, socket *net.UDPConn) error {
	if s.group.Addr().Is4() {
		c := ipv4.NewPacketConn(socket)
		return cmp.Or(c.SetMulticastInterface(link), c.SetMulticastTTL(255))
	}
	c := ipv6.NewPacketConn(socket)
	return cmp.Or(c.SetMulticastInterface(link), c.SetMulticastHopLimit(255))
}

func (s *endpoint) answers() bool { return s.zone.addr.Port() != 0 }

// queryIfDue sends a query if one is due, and reports whether it did.
func (s *endpoint) queryIfDue(now time.Time) (bool, error) {
	if !s.cache.startQuery(now) {
		return false, nil
	}
	if _, err := s.querier.WriteToUDPAddrPort(s.zone.query(), s.group); err != nil {
		return false, fmt.Errorf("cannot send an mDNS query (%w): check that the network is up and allows multicast", err)
	}
	if s.answers() && s.announced < announcements {
		s.announced++
		_, _ = s.listener.WriteToUDPAddrPort(s.zone.announcement(), s.group) // An error is harmless: announcements are repeated.
	}
	return true, nil
}

// read handles the packets of one socket until the socket is closed.
func (s *endpoint) read(socket *net.UDPConn) {
	packet := make([]byte, maxPacket)
	for {
		size, from, err := socket.ReadFromUDPAddrPort(packet)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // Some systems report here that an earlier packet was not delivered.
			continue
		}
		multicast := socket == s.listener
		if node, ok := readAnswer(packet[:size], s.zone.question); ok {
			if node != s.zone.addr {
				s.cache.add(node, multicast)
			}
		} else if multicast && s.answers() {
			if reply, ok := s.zone.reply(packet[:size], from.Port()); ok {
				_, _ = socket.WriteToUDPAddrPort(reply, from) // If this fails, the peer will repeat its query.
			}
		}
	}
}

func (s *endpoint) close() {
	for _, socket := range []*net.UDPConn{s.querier, s.listener} {
		if socket != nil {
			_ = socket.Close()
		}
	}
	s.readers.Wait()
}

// linkOf returns the interface that has ip.
func linkOf(ip netip.Addr) (*net.Interface, error) {
	if ip.IsLoopback() {
		return nil, fmt.Errorf("this node is at %s, which no other machine can reach: set Secret, and leave Bind empty", ip)
	}
	links, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	const usable = net.FlagMulticast | net.FlagRunning
	for _, link := range links {
		if link.Flags&usable != usable {
			continue
		}
		addrs, err := link.Addrs()
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(addrs, func(addr net.Addr) bool {
			prefix, err := netip.ParsePrefix(addr.String())
			return err == nil && prefix.Addr() == ip
		}) {
			return &link, nil
		}
	}
	return nil, fmt.Errorf("no interface that is up and can multicast has this node's address %s: check the network and Advertise, or use Join", ip)
}
