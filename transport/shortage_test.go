package transport

import (
	"context"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/wire"
)

// exhausted is a machine that can open no connection until a given time.
type exhausted struct {
	system.Network
	net.Listener
	errno syscall.Errno
	until time.Time
}

func (e exhausted) Listen(addr string) (_ net.Listener, err error) {
	e.Listener, err = e.Network.Listen(addr)
	return e, err
}

func (e exhausted) Accept() (net.Conn, error) {
	if time.Now().Before(e.until) {
		return nil, &net.OpError{Op: "accept", Err: os.NewSyscallError("accept4", e.errno)}
	}
	return e.Listener.Accept()
}

func (e exhausted) Dial(ctx context.Context, addr string) (net.Conn, error) {
	if time.Now().Before(e.until) {
		return nil, &net.OpError{Op: "dial", Err: os.NewSyscallError("socket", e.errno)}
	}
	return e.Network.Dial(ctx, addr)
}

func TestAShortageIsNamedAndOutlasted(t *testing.T) {
	for errno, remedy := range map[syscall.Errno]string{syscall.EMFILE: "ulimit -n", syscall.ENFILE: "fs.file-max", syscall.ENOBUFS: "memory"} {
		simulate(t, func(t *testing.T, network *memnet.Network) {
			a := start(t, network.Host(ipA), Config{Secret: secret})
			b := start(t, exhausted{Network: network.Host(ipB), errno: errno, until: time.Now().Add(time.Minute)}, Config{Secret: secret})
			warnings := func() []string {
				var r wire.Report
				b.Explain(&r)
				b.Explain(&r)
				return r.Warnings
			}
			pass(time.Minute - dialGap)
			requireVerdict(t, b, a, wire.Local, remedy)
			fault := b.faults.all()[0]
			assert.False(t, fault.Vacant)
			assert.Equal(t, []string{fault.Detail}, warnings())

			b.Send(addrA, control(2))
			pass(dialGap)
			require.Equal(t, []uint64{2}, a.ballots.all())
			requireVerdict(t, a, b, 0, "")
			pass(shortageReported)
			assert.Empty(t, warnings())
			require.Equal(t, 1, b.logs.Len())
			assert.Contains(t, b.logs.All()[0].ContextMap()["error"], remedy)
		})
	}
}
