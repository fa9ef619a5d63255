package transport

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/memnet"
)

func TestAClientWaitsForItsTurnForAsLongAsTheNodeSendsNotices(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		_, b, hostA, hostB := pair(t, network)
		for range maxTurns {
			b.inbound.queue <- struct{}{}
		}
		const wait = 5 * handshakeTimeout
		time.AfterFunc(wait, func() { <-b.inbound.queue })
		signs, cfg := 0, Config{Secret: secret, Network: hostA}
		client, err := Dial(WithProgress(t.Context(), func(bool) { signs++ }), cfg, addrB)
		require.NoError(t, err)
		defer client.Close()
		assert.Equal(t, 9, signs, "the signs are the connection, notices at 0.2 s, 0.4 s and so on to 12.8 s, and the hello")

		b.inbound.queue <- struct{}{}
		time.AfterFunc(time.Second, hostB.Freeze)
		began := time.Now()
		_, err = Dial(t.Context(), cfg, addrB)
		require.ErrorContains(t, err, "no answer")
		assert.Equal(t, handshakeTimeout+2*4*firstWaitNotice, time.Since(began))
		<-b.inbound.queue
	})
}
