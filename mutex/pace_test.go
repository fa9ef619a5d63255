package mutex_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

// Links that need a long lease need time for a handshake too.
func TestTheLeaseSetsThePaceOfTheTransport(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		const long = 40 * time.Second
		a := t.start("a", alone, func(c *mutex.Config) { c.Lease = long })
		silent, err := t.network.Host("10.0.1.1").Dial(t.Context(), a.Addr())
		require.NoError(t, err)
		defer silent.Close()
		began := time.Now()
		_, _ = io.Copy(io.Discard, silent) // Until the node hangs up.
		require.Equal(t, long/2, time.Since(began))
	})
}
