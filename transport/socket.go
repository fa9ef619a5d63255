package transport

import (
	"context"
	"net"
	"sync"

	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/system"
)

// A socket is a UDP socket with two ways to read it. One goroutine blocks in read, which costs nothing while no packet
// comes. In a busy program that goroutine is woken seconds late, so timers call poll as well.
type socket struct {
	net.PacketConn
	handle func(packet []byte, from net.Addr) // handle must not keep the packet.
}

var pollBuffers = sync.Pool{New: func() any { return new([maxDatagramSize]byte) }}

// read handles packets until life ends. It reports errors to failed, and goes on. On Windows a packet that is larger than
// size is such an error.
func (s *socket) read(life context.Context, size int, failed func(error)) {
	buffer := make([]byte, size)
	for {
		n, from, err := s.ReadFrom(buffer)
		if err == nil {
			s.handle(buffer[:n], from)
		} else if failed(err); !background.Sleep(life, dialGap) {
			return
		}
	}
}

// poll handles the packets that are waiting, and reports whether there were any. It is safe for concurrent use.
func (s *socket) poll() (found bool) {
	poller, ok := s.PacketConn.(system.Poller)
	if !ok {
		return false
	}
	buffer := pollBuffers.Get().(*[maxDatagramSize]byte)
	defer pollBuffers.Put(buffer)
	for range maxPolled {
		n, from, ok := poller.PollFrom(buffer[:])
		if !ok {
			break
		}
		found = true
		s.handle(buffer[:n], from)
	}
	return found
}
