package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/system"
)

var (
	errUnsecured = errors.New("traffic beyond loopback must be secured: set Secret, or Insecure if the network is trusted")
	errOffline   = errors.New("this machine has no address but loopback: wait for the network, or set Bind to 127.0.0.1")
)

// addresses returns the addresses to listen on and to advertise. An advertised port of 0 stands for the port that the
// node listens on.
func (id *identity) addresses(bindText, advertiseText string) (p addrConfig, err error) {
	if bindText = strings.TrimSpace(bindText); bindText == "" && id.loopbackOnly() {
		bindText = "127.0.0.1"
	}
	if p.bind, err = id.locate(bindText, DefaultPort); err != nil {
		return p, fmt.Errorf("Bind %q: %w", bindText, err) //nolint:staticcheck // The text begins with a setting's name.
	}
	if p.first, err = id.advertised(advertiseText, p.bind); err != nil {
		return p, fmt.Errorf("Advertise %q: %w", advertiseText, err) //nolint:staticcheck // The text begins with a setting's name.
	}
	p.setting, p.given = "Advertise", hostOf(advertiseText)
	if p.given == "" {
		p.setting, p.given = "Bind", hostOf(bindText)
		p.automatic = p.bind.Addr().IsUnspecified()
	}
	return p, nil
}

// hostOf returns the host in an address that is known to be well formed.
func hostOf(text string) string {
	e, _ := system.ParseEndpoint(text, 0)
	return e.Host
}

func (id *identity) advertised(text string, bound netip.AddrPort) (netip.AddrPort, error) {
	e, err := system.ParseEndpoint(text, 0)
	switch {
	case err != nil:
		return netip.AddrPort{}, err
	case e.Host == "" && bound.Addr().IsUnspecified():
		ip, err := id.onlyAddr()
		// Port 0 suggests a trial run, which may fall back to loopback. A server that has booted before its network
		// must not.
		if errors.Is(err, errOffline) && bound.Port() == 0 {
			ip, err = netip.MustParseAddr("127.0.0.1"), nil
		}
		return netip.AddrPortFrom(ip, e.Port), err
	case e.Host == "":
		text = netip.AddrPortFrom(bound.Addr(), e.Port).String()
	}
	addr, err := id.locate(text, 0)
	if err == nil && !codec.ValidAddr(netip.AddrPortFrom(addr.Addr(), DefaultPort).String()) {
		err = fmt.Errorf("peers cannot dial %s: give one address of this machine", addr.Addr())
	}
	return addr, err
}

// locate returns the one address that text stands for. An empty host means every interface.
func (id *identity) locate(text string, port uint16) (netip.AddrPort, error) {
	e, err := system.ParseEndpoint(text, port)
	if err != nil {
		return netip.AddrPort{}, err
	}
	if e.Host == "" {
		e.Host = netip.IPv4Unspecified().String()
	}
	ctx, cancel := context.WithTimeout(context.Background(), resolveTimeout)
	defer cancel()
	addrs, err := e.Resolve(ctx, id.network)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("%w: check the name, or give an IP address", err)
	}
	var ips []netip.Addr
	for _, addr := range addrs {
		ips = append(ips, addr.Addr())
	}
	if ips = preferIPv4(ips); len(ips) > 1 {
		local, err := id.network.Addrs()
		if err != nil {
			return netip.AddrPort{}, err
		}
		ours := slices.DeleteFunc(slices.Clone(ips), func(ip netip.Addr) bool { return !slices.Contains(local, ip) })
		if len(ours) != 1 {
			return netip.AddrPort{}, fmt.Errorf("the name has several addresses %v: give this node's own", ips)
		}
		ips = ours
	}
	if id.loopbackOnly() && !ips[0].IsLoopback() {
		return netip.AddrPort{}, errUnsecured
	}
	return netip.AddrPortFrom(ips[0], e.Port), nil
}

// onlyAddr returns the address by which other machines reach this one. If there are several, it fails instead of
// guessing, because a wrong guess would show only as a cluster that never forms.
func (id *identity) onlyAddr() (netip.Addr, error) {
	ips, err := id.network.Addrs()
	if err != nil {
		return netip.Addr{}, fmt.Errorf("%w: set Advertise to the address that peers should dial", err)
	}
	ip, err := onlyRoutable(ips)
	if i := slices.IndexFunc(ips, system.Dialable); i >= 0 && errors.Is(err, errOffline) {
		return ips[i], nil // A link-local address serves until DHCP answers, or where there is no DHCP.
	}
	return ip, err
}

// onlyRoutable returns the one routable address among ips, or an error if there is none or more than one.
func onlyRoutable(ips []netip.Addr) (netip.Addr, error) {
	ips = preferIPv4(slices.DeleteFunc(slices.Clone(ips), func(ip netip.Addr) bool { return !ip.IsGlobalUnicast() }))
	switch len(ips) {
	case 0:
		return netip.Addr{}, errOffline
	case 1:
		return ips[0], nil
	default:
		return netip.Addr{}, fmt.Errorf("this machine has several addresses %v: set Advertise to the one that peers should dial", ips)
	}
}

// preferIPv4 sorts ips and removes duplicates. If there is an IPv4 address, it also removes the IPv6 addresses.
func preferIPv4(ips []netip.Addr) []netip.Addr {
	slices.SortFunc(ips, netip.Addr.Compare)
	if ips = slices.Compact(ips); len(ips) > 0 && ips[0].Is4() {
		return slices.DeleteFunc(ips, netip.Addr.Is6)
	}
	return ips
}

// openPort listens by TCP and UDP on one port number, which it returns.
func openPort(network system.Network, bind netip.AddrPort) (net.Listener, net.PacketConn, uint16, error) {
	for try := 1; ; try++ {
		listener, err := network.Listen(bind.String())
		if err != nil {
			return nil, nil, 0, err
		}
		bound, err := netip.ParseAddrPort(listener.Addr().String())
		if err == nil {
			var socket net.PacketConn
			if socket, err = network.ListenPacket(netip.AddrPortFrom(bind.Addr(), bound.Port()).String()); err == nil {
				return listener, socket, bound.Port(), nil
			}
		}
		_ = listener.Close()
		if bind.Port() != 0 || try == 10 { // A port that is free for TCP may be taken for UDP.
			return nil, nil, 0, err
		}
	}
}
