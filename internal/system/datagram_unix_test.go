//go:build unix

package system

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPollReadsAPacketAndItsSourceWithoutWaiting(t *testing.T) {
	listen := func(addr string) net.PacketConn {
		conn, err := System{}.ListenPacket(addr)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	poll := func(conn net.PacketConn) (text string, from net.Addr) {
		require.Eventually(t, func() bool {
			buffer := make([]byte, 16)
			n, source, ok := conn.(Poller).PollFrom(buffer)
			text, from = string(buffer[:n]), source
			return ok
		}, time.Minute, time.Millisecond)
		return text, from
	}
	// A socket on every interface is one of IPv6 where the system has that.
	ipv4, both := listen("127.0.0.1:0"), listen(":0")
	_, _, ok := ipv4.(Poller).PollFrom(make([]byte, 16))
	assert.False(t, ok)

	_, err := both.WriteTo([]byte("ping"), ipv4.LocalAddr())
	require.NoError(t, err)
	text, from := poll(ipv4)
	assert.Equal(t, "ping", text)

	_, err = ipv4.WriteTo([]byte("pong"), from)
	require.NoError(t, err)
	text, from = poll(both)
	assert.Equal(t, "pong", text)
	assert.Equal(t, ipv4.LocalAddr().String(), from.String())
}
