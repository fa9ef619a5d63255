//go:build !linux

package host

import "net"

func quicken(conn net.Conn) (net.Conn, error) { return conn, nil }
