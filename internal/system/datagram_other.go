//go:build !unix

package system

import "net"

func withPolling(conn net.PacketConn) (net.PacketConn, error) { return conn, nil }
