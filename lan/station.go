package lan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/mdns"
	"github.com/miekg/dns"
	"golang.org/x/net/ipv4"

	"github.com/peerlock/peerlock/internal/wire"
)

// listening is how long a call waits for answers. Later ones count for the next call.
const listening = 300 * time.Millisecond

// A station asks and answers for one node. Package mdns answers. Its client needs a default route,
// which a network with no gateway lacks, so the station sends the one-shot query of RFC 6762 itself.
type station struct {
	question string

	mu     sync.Mutex
	closed bool
	addr   netip.AddrPort
	link   int // The index of the interface that has addr.
	server *mdns.Server
	socket *net.UDPConn // Nil unless the station is open.
	group  *net.UDPAddr
}

// ask returns the nodes that answer, other than the one at addr.
func (s *station) ask(ctx context.Context, addr netip.AddrPort) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.follow(addr); err != nil {
		return nil, err
	}
	const unicastAnswer = 1 << 15
	query, err := (&dns.Msg{Question: []dns.Question{{Name: s.question, Qtype: dns.TypePTR, Qclass: dns.ClassINET | unicastAnswer}}}).Pack()
	if err != nil {
		return nil, err
	}
	socket := s.socket
	if _, err := socket.WriteToUDP(query, s.group); err != nil {
		return nil, fmt.Errorf("cannot ask by mDNS (%w): check that the network is up and allows multicast", err)
	}
	_ = socket.SetReadDeadline(time.Now().Add(listening))
	defer context.AfterFunc(ctx, func() { _ = socket.SetReadDeadline(time.Now()) })()

	var peers []string
	packet := make([]byte, 9000) // The largest that mDNS allows.
	for {
		size, err := socket.Read(packet)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return peers, ctx.Err()
		} else if err != nil {
			return nil, fmt.Errorf("cannot read answers by mDNS: %w", err)
		}
		peer, ok := readAnswer(packet[:size], s.question)
		if ok && peer != addr && len(peers) < wire.MaxPeers && !slices.Contains(peers, peer.String()) {
			peers = append(peers, peer.String())
		}
	}
}

// follow opens the station at addr, unless it is there already.
func (s *station) follow(addr netip.AddrPort) error {
	if s.closed {
		return net.ErrClosed
	}
	link, err := linkOf(addr.Addr())
	if err == nil && s.socket != nil && addr == s.addr && link.Index == s.link {
		return nil
	}
	if s.shut(); err != nil {
		return err
	}
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: addr.Addr().AsSlice()})
	if err != nil {
		return fmt.Errorf("cannot ask by mDNS: %w", err)
	}
	s.group = &net.UDPAddr{IP: net.ParseIP("ff02::fb"), Port: 5353, Zone: link.Name}
	if addr.Addr().Is4() {
		s.group = &net.UDPAddr{IP: net.IPv4(224, 0, 0, 251), Port: 5353}
		err = ipv4.NewPacketConn(socket).SetMulticastInterface(link)
	}
	if err == nil && addr.Port() != 0 { // A guest has no port to tell of.
		s.server, err = respond(link, s.group, zone{s.question, addr})
	}
	if err != nil {
		_ = socket.Close()
		return fmt.Errorf("cannot answer by mDNS on %s (%w): check that no program keeps UDP port 5353 to itself", link.Name, err)
	}
	s.addr, s.link, s.socket = addr, link.Index, socket
	return nil
}

// respond tries the group's port first: package mdns is content if it gets that of the other IP version.
func respond(link *net.Interface, group *net.UDPAddr, z zone) (*mdns.Server, error) {
	trial, err := net.ListenMulticastUDP("udp", link, group)
	if err != nil {
		return nil, err
	}
	defer trial.Close()
	// All that it logs is other devices' odd packets.
	return mdns.NewServer(&mdns.Config{Zone: z, Iface: link, Logger: log.New(io.Discard, "", 0)})
}

func (s *station) shut() {
	if s.server != nil {
		_ = s.server.Shutdown() // It has no error to return.
	}
	if s.socket != nil {
		_ = s.socket.Close()
	}
	s.server, s.socket = nil, nil
}

func (s *station) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.shut()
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
	for _, link := range links {
		addrs, err := link.Addrs()
		if err != nil {
			return nil, err
		}
		if link.Flags&net.FlagMulticast != 0 && slices.ContainsFunc(addrs, func(addr net.Addr) bool {
			prefix, err := netip.ParsePrefix(addr.String())
			return err == nil && prefix.Addr() == ip
		}) {
			return &link, nil
		}
	}
	return nil, fmt.Errorf("no interface that can multicast has this node's address %s: check the network and Advertise, or use Join", ip)
}
