//go:build !linux

package system

import "net"

func withRawIO(conn net.Conn) (net.Conn, error) { return conn, nil }
