package system

import (
	"context"
	"net"
	"net/netip"
	"time"
)

// System is the Network of the real machine. It uses no proxy.
type System struct{}

// keepAlive waits longer than MaxIdle, so it sends no probe on a connection that the node keeps in use. It detects a
// dead connection after about the same time as Go's default.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: MaxIdle + 10*time.Second, Interval: 5 * time.Second, Count: 4}

// Listen opens a TCP port.
func (System) Listen(addr string) (net.Listener, error) {
	l, err := (&net.ListenConfig{KeepAliveConfig: keepAlive}).Listen(context.Background(), "tcp", addr)
	if err != nil {
		return nil, err
	}
	return listener{l}, nil
}

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return withRawIO(conn)
}

// ListenPacket opens a UDP port.
func (System) ListenPacket(addr string) (net.PacketConn, error) {
	conn, err := net.ListenPacket("udp", addr)
	if err != nil {
		return nil, err
	}
	return withPolling(conn)
}

// Dial connects by TCP.
func (System) Dial(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := (&net.Dialer{KeepAliveConfig: keepAlive}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return withRawIO(conn)
}

// Resolve looks a name up.
func (System) Resolve(ctx context.Context, name string) ([]netip.Addr, error) {
	return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
}

// Addrs returns the addresses of the interfaces that are running.
func (System) Addrs() ([]netip.Addr, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var ips []netip.Addr
	for _, in := range interfaces {
		if in.Flags&net.FlagRunning == 0 {
			continue
		}
		addrs, err := in.Addrs()
		if err != nil {
			return nil, err
		}
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				ips = append(ips, prefix.Addr())
			}
		}
	}
	return ips, nil
}
