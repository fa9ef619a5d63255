package driver

import (
	"bytes"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/testkit/bubble"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
)

// A busyNetwork stands for the sockets of a program that keeps every processor busy. No goroutine that waits for an
// inbound connection's data or for a packet is woken until it stops. Timers still fire, and a poll still finds packets.
type busyNetwork struct {
	system.Network
	busy atomic.Bool
}

func (n *busyNetwork) await() {
	for n.busy.Load() {
		time.Sleep(lease / 10)
	}
}

func (n *busyNetwork) Listen(addr string) (net.Listener, error) {
	l, err := n.Network.Listen(addr)
	return busyListener{l, n}, err
}

type busyListener struct {
	net.Listener
	network *busyNetwork
}

func (l busyListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return busyConn{c, l.network}, err
}

type busyConn struct {
	net.Conn
	network *busyNetwork
}

func (c busyConn) Read(data []byte) (int, error) {
	defer c.network.await()
	return c.Conn.Read(data)
}

func (n *busyNetwork) ListenPacket(addr string) (net.PacketConn, error) {
	conn, err := n.Network.ListenPacket(addr)
	s := &busySocket{conn, n, make(chan packet, 1000)}
	go s.receive()
	return s, err
}

type busySocket struct {
	net.PacketConn
	network *busyNetwork
	arrived chan packet
}

type packet struct {
	data []byte
	from net.Addr
}

func (s *busySocket) receive() {
	defer close(s.arrived)
	for buffer := make([]byte, 1<<16); ; {
		n, from, err := s.PacketConn.ReadFrom(buffer)
		if err != nil {
			return
		}
		s.arrived <- packet{bytes.Clone(buffer[:n]), from}
	}
}

func (s *busySocket) ReadFrom(buffer []byte) (int, net.Addr, error) {
	s.network.await()
	p, ok := <-s.arrived
	if !ok {
		return 0, nil, net.ErrClosed
	}
	return copy(buffer, p.data), p.from, nil
}

func (s *busySocket) PollFrom(buffer []byte) (int, net.Addr, bool) {
	select {
	case p, ok := <-s.arrived:
		return copy(buffer, p.data), p.from, ok
	default:
		return 0, nil, false
	}
}

func TestAMemberWhoseReadersDoNotRunKeepsItsLease(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		network := memnet.New()
		busy := &busyNetwork{Network: network.Host("10.0.0.3")}
		members := []*Member{start(t, network, 1, 3), start(t, network, 2, 3), startOn(t, busy, "10.0.0.3", 3)}
		for _, m := range members {
			require.NoError(t, m.Ready(t.Context()))
		}
		time.Sleep(lease)
		before := members[2].Standing()

		busy.busy.Store(true)
		time.Sleep(10 * lease)
		after := members[2].Standing()
		busy.busy.Store(false)
		assert.Equal(t, before.Tenure, after.Tenure)
		assert.Same(t, before.View, after.View)
		assert.Greater(t, after.Notice, members[2].Now())
	})
}
