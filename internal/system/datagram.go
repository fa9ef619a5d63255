package system

import "net"

// A Poller is a packet socket that can be read without waiting. The real sockets of Unix systems are Pollers.
type Poller interface {
	// PollFrom reads a packet if one is waiting, even while another goroutine is blocked in ReadFrom.
	PollFrom(buffer []byte) (n int, from net.Addr, ok bool)
}
