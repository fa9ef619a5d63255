package system

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"
)

func connected(t *testing.T) (near, far net.Conn) {
	listener, err := System{}.Listen("127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	near, err = System{}.Dial(t.Context(), listener.Addr().String())
	require.NoError(t, err)
	far, err = listener.Accept()
	require.NoError(t, err)
	return near, far
}

// Go's own suite covers large writes, deadlines, Close during a call, and calls from many goroutines.
func TestSocketsKeepTheContractOfNetConn(t *testing.T) {
	nettest.TestConn(t, func() (near, far net.Conn, stop func(), err error) {
		near, far = connected(t)
		return near, far, func() { near.Close(); far.Close() }, nil
	})
}

func TestWritingToAClosedPeerFailsAsInPackageNet(t *testing.T) {
	near, far := connected(t)
	defer near.Close()
	require.NoError(t, far.Close())
	_, err := near.Write(make([]byte, 64<<20)) // More than the buffers take.
	var op *net.OpError
	require.ErrorAs(t, err, &op)
	require.Equal(t, "write", op.Op)
}

// Under the race detector, this fails unless the socket shows it the order.
func TestAWriteComesBeforeItsRead(t *testing.T) {
	near, far := connected(t)
	defer near.Close()
	defer far.Close()
	turns := 0
	go func() {
		for token := make([]byte, 1); ; {
			if _, err := far.Read(token); err != nil {
				return
			}
			turns++
			_, _ = far.Write(token) // The other end would miss it.
		}
	}()
	for token := make([]byte, 1); turns < 100; {
		turns++
		_, err := near.Write(token)
		require.NoError(t, err)
		_, err = near.Read(token)
		require.NoError(t, err)
	}
	require.Equal(t, 100, turns)
}
