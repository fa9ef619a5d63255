package memnet

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/peerlock/peerlock/internal/system"
)

const firstFreePort = 32768

var loopback = netip.MustParseAddr("127.0.0.1")

// A Host is one machine on a Network, from its start until it crashes. Several nodes may share one.
type Host struct {
	net *Network
	id  netip.Addr // id is the host's first address. It identifies the host in cuts, even after SetAddrs.
	ips []netip.Addr

	crashed, frozen, noUDP bool
	nextPort               uint16
	listeners              map[uint16]*listener
	sockets                map[uint16]*packetConn
	conns                  map[*conn]bool
}

var _ system.Network = (*Host)(nil)

// IP returns the host's first address.
func (h *Host) IP() netip.Addr {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	return h.ips[0]
}

// SetAddrs replaces the host's addresses, as DHCP may. Its sockets stay open, but a connection carries
// nothing while the address at either end is gone.
func (h *Host) SetAddrs(ips ...string) {
	n := h.net
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(n.hosts, func(_ netip.Addr, owner *Host) bool { return owner == h })
	h.claim(ips)
}

func (h *Host) claim(ips []string) {
	h.ips = append(parse(ips), loopback)
	for _, ip := range h.ips[:len(ips)] {
		h.net.hosts[ip] = h
	}
	h.net.reopen()
}

// has reports whether ip is one of the host's addresses.
func (h *Host) has(ip netip.Addr) bool { return ip.IsLoopback() || slices.Contains(h.ips, ip) }

// Crash closes all the host's sockets, as the kernel does when a process is killed. Every later use of the host fails.
// To simulate a loss of power, which closes no connection, call Freeze first.
func (h *Host) Crash() {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	h.crashed = true
	for _, l := range h.listeners {
		l.close()
	}
	for _, s := range h.sockets {
		s.close()
	}
	for c := range h.conns {
		c.close()
	}
	h.net.healed.raise()
}

// Freeze holds back all traffic to and from the host, as a cut from every other would.
func (h *Host) Freeze() { h.set(&h.frozen, true) }

// Thaw undoes Freeze.
func (h *Host) Thaw() { h.set(&h.frozen, false) }

// BlockUDP says whether packets to and from the host are dropped.
func (h *Host) BlockUDP(blocked bool) { h.set(&h.noUDP, blocked) }

func (h *Host) set(flag *bool, value bool) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	*flag = value
	h.net.reopen()
}

// Addrs returns the host's addresses, loopback included.
func (h *Host) Addrs() ([]netip.Addr, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	return slices.Clone(h.ips), nil
}

// Resolve looks up a name that SetName has set, or localhost.
func (h *Host) Resolve(_ context.Context, name string) ([]netip.Addr, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	if ips, known := h.net.names[canonical(name)]; known {
		return slices.Clone(ips), nil
	}
	if canonical(name) == "localhost" {
		return []netip.Addr{loopback}, nil
	}
	return nil, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
}

// Listen opens a TCP port.
func (h *Host) Listen(addr string) (net.Listener, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	at, err := h.bind(addr, func(port uint16) bool { return h.listeners[port] != nil })
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: "tcp", Addr: net.TCPAddrFromAddrPort(at), Err: err}
	}
	l := &listener{host: h, addr: at}
	h.listeners[at.Port()] = l
	return l, nil
}

// ListenPacket opens a UDP port.
func (h *Host) ListenPacket(addr string) (net.PacketConn, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	at, err := h.bind(addr, func(port uint16) bool { return h.sockets[port] != nil })
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: "udp", Addr: net.UDPAddrFromAddrPort(at), Err: err}
	}
	s := &packetConn{host: h, addr: at}
	h.sockets[at.Port()] = s
	return s, nil
}

// bind checks an address to listen on, and picks a port if it has none.
func (h *Host) bind(addr string, taken func(uint16) bool) (netip.AddrPort, error) {
	if addr != "" && addr[0] == ':' {
		addr = "[::]" + addr
	}
	at, err := netip.ParseAddrPort(addr)
	switch ip := at.Addr(); {
	case err != nil:
		return at, err
	case h.crashed:
		return at, net.ErrClosed
	case !ip.IsUnspecified() && h.route(ip) != h:
		return at, syscall.EADDRNOTAVAIL
	case taken(at.Port()):
		return at, syscall.EADDRINUSE
	}
	for at.Port() == 0 || taken(at.Port()) {
		at = netip.AddrPortFrom(at.Addr(), h.freePort())
	}
	return at, nil
}

func (h *Host) freePort() uint16 {
	h.nextPort = max(h.nextPort+1, firstFreePort)
	return h.nextPort
}

// route returns the host that ip leads to from this one, or nil.
func (h *Host) route(ip netip.Addr) *Host {
	if ip.IsLoopback() {
		return h
	}
	return h.net.hosts[ip]
}

// source returns the address from which this host's traffic to ip comes.
func (h *Host) source(ip netip.Addr) netip.Addr {
	if ip.IsLoopback() {
		return ip
	}
	return h.ips[0]
}

// serves reports whether a socket that is bound to one address receives what is sent to another.
func serves(bound, to netip.AddrPort) bool { return bound.Addr().IsUnspecified() || bound == to }

// Dial connects by TCP. It is refused where nothing listens, and hangs while no host has the address
// or either direction is cut.
func (h *Host) Dial(ctx context.Context, addr string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(addr)
	if err == nil {
		var c net.Conn
		if c, err = h.dial(ctx, to); err == nil {
			return c, nil
		}
	}
	return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(to), Err: err}
}

func (h *Host) dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	n := h.net
	n.mu.Lock()
	defer n.mu.Unlock()
	for connectedAt := time.Now().Add(2 * n.delay); ; {
		peer := h.route(to.Addr())
		switch {
		case h.crashed:
			return nil, net.ErrClosed
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case !passed(connectedAt):
			n.wait(&n.healed, ctx.Done(), connectedAt)
		case peer == nil || !n.open(h, peer) || !n.open(peer, h):
			n.wait(&n.healed, ctx.Done(), time.Time{})
		default:
			l := peer.listeners[to.Port()]
			if l == nil || !serves(l.addr, to) {
				return nil, syscall.ECONNREFUSED
			}
			return l.connect(h, netip.AddrPortFrom(h.source(to.Addr()), h.freePort()), to), nil
		}
	}
}
