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

	// announcements is how many of a station's first queries go with an unsolicited answer (RFC 6762, section 8.3).
	// They tell the nodes whose own queries have become rare.
	announcements = 3
)

// A station asks and answers at one of the machine's addresses. It asks from a port of its own, to which the
// answers come by unicast, so that port 5353 need take only multicast.
type station struct {
	zone  zone // A guest's has port 0, and is never sent.
	link  int  // The index of the interface that has the address.
	group netip.AddrPort
	cache cache

	asker     *net.UDPConn
	listener  *net.UDPConn // On the group's port. Nil for a guest that cannot have it.
	announced int
	readers   sync.WaitGroup
}

func openStation(link *net.Interface, z zone) (*station, error) {
	ip := z.addr.Addr()
	s := &station{zone: z, link: link.Index, group: netip.AddrPortFrom(netip.MustParseAddr("224.0.0.251"), mdnsPort)}
	if ip.Is6() {
		s.group = netip.AddrPortFrom(netip.MustParseAddr("ff02::fb").WithZone(link.Name), mdnsPort)
	}
	var err error
	if s.asker, err = net.ListenUDP("udp", &net.UDPAddr{IP: ip.AsSlice()}); err == nil {
		err = s.sendOn(link, s.asker)
	}
	if err != nil {
		s.close()
		return nil, fmt.Errorf("cannot ask by mDNS: %w", err)
	}
	if s.listener, err = listenGroup(link, s.group); err == nil {
		err = s.sendOn(link, s.listener)
	}
	if err != nil && s.answers() {
		s.close()
		return nil, fmt.Errorf("cannot answer by mDNS on %s (%w): check that no program keeps UDP port 5353 to itself", link.Name, err)
	}
	s.readers.Go(func() { s.read(s.asker) })
	if s.listener != nil {
		s.readers.Go(func() { s.read(s.listener) })
	}
	return s, nil
}

// sendOn makes a socket's multicast leave by link, which a network with no gateway has no route for.
// RFC 6762, section 11, asks for the hop limit.
func (s *station) sendOn(link *net.Interface, socket *net.UDPConn) error {
	if s.group.Addr().Is4() {
		c := ipv4.NewPacketConn(socket)
		return cmp.Or(c.SetMulticastInterface(link), c.SetMulticastTTL(255))
	}
	c := ipv6.NewPacketConn(socket)
	return cmp.Or(c.SetMulticastInterface(link), c.SetMulticastHopLimit(255))
}

func (s *station) answers() bool { return s.zone.addr.Port() != 0 }

// ask sends a query if one is due, and reports whether it did.
func (s *station) ask(now time.Time) (bool, error) {
	if !s.cache.startQuery(now) {
		return false, nil
	}
	if _, err := s.asker.WriteToUDPAddrPort(s.zone.query(), s.group); err != nil {
		return false, fmt.Errorf("cannot ask by mDNS (%w): check that the network is up and allows multicast", err)
	}
	if s.answers() && s.announced < announcements {
		s.announced++
		_, _ = s.listener.WriteToUDPAddrPort(s.zone.announcement(), s.group) // It is repeated, and answers do the same job.
	}
	return true, nil
}

// read handles the packets of one socket until that is closed.
func (s *station) read(socket *net.UDPConn) {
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
				_, _ = socket.WriteToUDPAddrPort(reply, from) // The asker will ask again.
			}
		}
	}
}

func (s *station) close() {
	for _, socket := range []*net.UDPConn{s.asker, s.listener} {
		if socket != nil {
			_ = socket.Close()
		}
	}
	s.readers.Wait()
}

// linkOf returns the interface that has ip.
func linkOf(ip netip.Addr) (*net.Interface, error) {
	if ip.IsLoopback() {
		return nil, fmt.Errorf("this node is at %s, which no other box can reach: set Secret, and leave Bind empty", ip)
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
