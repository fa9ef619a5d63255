//go:build !linux

package host

import "net"

func withRawIO(conn net.Conn) (net.Conn, error) { return conn, nil }
