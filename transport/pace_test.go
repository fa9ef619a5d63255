package transport

import (
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/wire"
)

// metered counts the bytes that come in on the connections that a network accepts.
type metered struct {
	system.Network
	bytes *atomic.Int64
}

type meteredListener struct {
	net.Listener
	bytes *atomic.Int64
}

type meteredConn struct {
	net.Conn
	bytes *atomic.Int64
}

func (m metered) Listen(addr string) (net.Listener, error) {
	l, err := m.Network.Listen(addr)
	return meteredListener{l, m.bytes}, err
}

func (l meteredListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return meteredConn{c, l.bytes}, err
}

func (c meteredConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	c.bytes.Add(int64(n))
	return n, err
}

func TestAStatusIsRepeatedOnlyOnANewConnection(t *testing.T) {
	first, second := control(1), control(2)
	second.From.Version++
	simulate(t, func(t *testing.T, network *memnet.Network) {
		var bytes atomic.Int64
		var got record[wire.Control]
		a := start(t, network.Host("10.0.0.1"), withSecret(Config{}))
		start(t, metered{network.Host("10.0.0.2"), &bytes}, withSecret(Config{}), func(h *Handlers) { h.Control = got.add })
		send := func(c wire.Control) int64 {
			before := bytes.Load()
			a.Send(addrB, c)
			synctest.Wait()
			return bytes.Load() - before
		}
		send(first)
		full, short := send(second), send(second)
		pass(redialGrace)
		a.Redial(addrB)
		pass(redialGrace)
		send(second)
		require.Equal(t, []wire.Control{first, second, second, second}, got.all())
		status := len(codec.EncodeControl(second)) - len(codec.EncodeControl(wire.Control{Kind: second.Kind, Ballot: second.Ballot}))
		assert.EqualValues(t, status, full-short)
	})
}

func TestALongLeaseSparesAQuietConnection(t *testing.T) {
	cost := func(lease time.Duration) (spent int64) {
		simulate(t, func(t *testing.T, network *memnet.Network) {
			var bytes atomic.Int64
			a := start(t, network.Host("10.0.0.1"), withSecret(Config{}))
			start(t, metered{network.Host("10.0.0.2"), &bytes}, withSecret(Config{Pace: system.Pace(lease)}))
			a.Send(addrB, control(1))
			pass(time.Second)
			bytes.Store(0)
			pass(time.Hour)
			spent = bytes.Load()
		})
		return spent
	}
	assert.InEpsilon(t, cost(2*time.Second), 5*cost(10*time.Second), 0.05)
	assert.Positive(t, cost(time.Hour))
}
