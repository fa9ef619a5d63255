package memnet_test

import (
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/bubble"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
)

// A pair is two hosts with a connection from a to b.
type pair struct {
	*memnet.Network
	a, b      *memnet.Host
	near, far net.Conn
}

func withPair(t *testing.T, f func(*testing.T, pair)) {
	bubble.Test(t, func(t *testing.T) {
		n := memnet.New()
		p := pair{Network: n, a: n.Host("10.0.0.1"), b: n.Host("10.0.0.2", "192.168.0.2")}
		l, err := p.b.Listen(":80")
		require.NoError(t, err)
		p.near, err = p.a.Dial(t.Context(), "10.0.0.2:80")
		require.NoError(t, err)
		p.far, err = l.Accept()
		require.NoError(t, err)
		f(t, p)
	})
}

func write(t *testing.T, c net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(c, text)
	require.NoError(t, err)
}

// read returns what arrives within a second, and the error that ended it: nil at the end of the stream.
func read(c net.Conn) (string, error) {
	_ = c.SetReadDeadline(time.Now().Add(time.Second))
	data, err := io.ReadAll(c)
	return string(data), err
}

func dial(h *memnet.Host, addr string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, err := h.Dial(ctx, addr)
	return err
}

func TestDataArrivesInOrderAfterTheDelayAndThenEnds(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		p.SetDelay(30 * time.Millisecond)
		start := time.Now()
		write(t, p.near, "one ")
		write(t, p.near, "two")
		require.NoError(t, p.near.Close())
		text, err := read(p.far)
		require.NoError(t, err)
		assert.Equal(t, "one two", text)
		assert.Equal(t, 30*time.Millisecond, time.Since(start))
		assert.Equal(t, p.near.LocalAddr(), p.far.RemoteAddr())
	})
}

func TestCutHoldsOneDirectionUntilItHeals(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		p.CutOneWay(p.a, p.b)
		write(t, p.near, "held")
		write(t, p.far, "passes")
		text, _ := read(p.near)
		assert.Equal(t, "passes", text)
		assert.ErrorIs(t, dial(p.a, "10.0.0.2:80"), context.DeadlineExceeded)
		assert.ErrorIs(t, dial(p.b, "10.0.0.1:80"), context.DeadlineExceeded)
		p.near.Close()
		text, err := read(p.far)
		assert.Empty(t, text)
		assert.ErrorIs(t, err, os.ErrDeadlineExceeded)

		time.AfterFunc(time.Second/2, p.Heal)
		assert.NoError(t, dial(p.a, "10.0.0.2:80"))
		text, err = read(p.far)
		assert.Equal(t, "held", text)
		assert.NoError(t, err)
	})
}

func TestFreezeOutlastsHeal(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		p.b.Freeze()
		write(t, p.near, "held")
		p.Heal()
		text, _ := read(p.far)
		assert.Empty(t, text)
		p.b.Thaw()
		text, _ = read(p.far)
		assert.Equal(t, "held", text)
	})
}

func TestWriterWaitsForAReader(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		write(t, p.near, string(make([]byte, 1<<20)))
		require.NoError(t, p.near.SetWriteDeadline(time.Now().Add(time.Second)))
		_, err := p.near.Write([]byte{1})
		assert.ErrorIs(t, err, os.ErrDeadlineExceeded)

		require.NoError(t, p.near.SetWriteDeadline(time.Time{}))
		p.SetDelay(time.Millisecond)
		time.AfterFunc(time.Second, func() { p.far.Close() })
		_, err = p.near.Write([]byte{1})
		assert.ErrorIs(t, err, syscall.EPIPE)
	})
}

func TestCrashEndsEverythingAndARestartKeepsTheCuts(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		p.b.Crash()
		_, err := read(p.near)
		assert.NoError(t, err)
		_, err = read(p.far)
		assert.ErrorIs(t, err, net.ErrClosed)
		assert.ErrorIs(t, dial(p.a, "10.0.0.2:80"), syscall.ECONNREFUSED)
		assert.ErrorIs(t, dial(p.b, "10.0.0.1:80"), net.ErrClosed)

		p.Cut(p.a, p.b)
		_, err = p.Host("10.0.0.2").Listen(":80")
		require.NoError(t, err)
		assert.ErrorIs(t, dial(p.a, "10.0.0.2:80"), context.DeadlineExceeded)
		p.Heal()
		assert.NoError(t, dial(p.a, "10.0.0.2:80"))
	})
}

func TestAddresses(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		assert.NoError(t, dial(p.a, "192.168.0.2:80"))
		assert.NoError(t, dial(p.b, "127.0.0.1:80"))
		assert.ErrorIs(t, dial(p.a, "127.0.0.1:80"), syscall.ECONNREFUSED)
		assert.ErrorIs(t, dial(p.a, "10.0.0.3:80"), context.DeadlineExceeded)

		_, err := p.b.Listen("10.0.0.2:80")
		assert.ErrorIs(t, err, syscall.EADDRINUSE)
		_, err = p.b.Listen("10.0.0.1:81")
		assert.ErrorIs(t, err, syscall.EADDRNOTAVAIL)
		l, err := p.b.Listen("127.0.0.1:0")
		require.NoError(t, err)
		port := netip.MustParseAddrPort(l.Addr().String()).Port()
		assert.NoError(t, dial(p.b, l.Addr().String()))
		assert.ErrorIs(t, dial(p.a, netip.AddrPortFrom(p.b.IP(), port).String()), syscall.ECONNREFUSED)
	})
}

func TestNames(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		p.SetName("Peers.test", "10.0.0.2")
		ips, err := p.a.Resolve(t.Context(), "peers.test.")
		require.NoError(t, err)
		assert.Equal(t, []netip.Addr{p.b.IP()}, ips)
		p.RemoveName("peers.test")
		_, err = p.a.Resolve(t.Context(), "peers.test")
		assert.ErrorContains(t, err, "no such host")
	})
}

func TestPacketsAreLostRatherThanHeld(t *testing.T) {
	withPair(t, func(t *testing.T, p pair) {
		from, err := p.a.ListenPacket(":53")
		require.NoError(t, err)
		to, err := p.b.ListenPacket("10.0.0.2:53")
		require.NoError(t, err)
		send := func(text string) {
			_, err := from.WriteTo([]byte(text), to.LocalAddr())
			require.NoError(t, err)
		}
		p.Cut(p.a, p.b)
		send("cut")
		p.Heal()
		p.b.BlockUDP(true)
		send("blocked")
		p.b.BlockUDP(false)
		send("passes")

		buffer := make([]byte, 16)
		count, sender, err := to.ReadFrom(buffer)
		require.NoError(t, err)
		assert.Equal(t, "passes", string(buffer[:count]))
		assert.Equal(t, "10.0.0.1:53", sender.String())
		require.NoError(t, to.SetDeadline(time.Now().Add(time.Second)))
		_, _, err = to.ReadFrom(buffer)
		assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
	})
}
