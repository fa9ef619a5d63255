package transport

import (
	"bytes"
	"encoding/hex"
	"io"
	"net/netip"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
)

func TestWhosePacketsArrive(t *testing.T) {
	for name, c := range map[string]struct {
		from, to Config
		arrives  bool
	}{
		"one secret":               {Config{Secret: secret}, Config{Secret: secret}, true},
		"an accepted secret":       {Config{Secret: otherSecret}, withSecret(Config{AcceptSecrets: []string{otherSecret}}), true},
		"both insecure":            {Config{Insecure: true}, Config{Insecure: true}, true},
		"another secret":           {Config{Secret: otherSecret}, Config{Secret: secret}, false},
		"no secret":                {Config{Insecure: true}, Config{Secret: secret}, false},
		"a secret that we lack":    {Config{Secret: secret}, Config{Insecure: true}, false},
		"another cluster":          {withSecret(Config{Cluster: "x"}), Config{Secret: secret}, false},
		"another insecure cluster": {Config{Insecure: true, Cluster: "x"}, Config{Insecure: true}, false},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, network *memnet.Network) {
				a, b := start(t, network.Host(ipA), c.from).Gossip(), start(t, network.Host(ipB), c.to).Gossip()
				a.Send([]byte("first"), b.Addr)
				a.Send([]byte("second"), b.Addr)
				synctest.Wait()
				if !c.arrives {
					assert.Empty(t, b.Packets)
					return
				}
				require.Len(t, b.Packets, 2)
				first := <-b.Packets
				assert.Equal(t, "first", string(first.Data))
				assert.Equal(t, addrA, first.From.String())
			})
		})
	}
}

func TestPacketsAreSealed(t *testing.T) {
	p := start(t, memnet.New().Host(ipA), Config{Secret: secret}).packets
	sealed := p.seal([]byte("rumour"))
	assert.NotContains(t, string(sealed), "rumour")
	assert.NotEqual(t, sealed, p.seal([]byte("rumour")))
	for i := range sealed {
		changed := bytes.Clone(sealed)
		changed[i] ^= 1
		_, ok := p.open(changed)
		assert.False(t, ok, "byte %d", i)
	}
	_, ok := p.open(p.seal(make([]byte, maxPacketSize)))
	assert.False(t, ok)
}

func TestUnreadPacketsAreBounded(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, _, _ := pair(t, network)
		for range 3 * maxPackets {
			a.Gossip().Send([]byte("rumour"), netip.MustParseAddrPort(addrB))
			synctest.Wait()
		}
		assert.Len(t, b.Gossip().Packets, maxPackets)
	})
}

func TestUnsentPacketsAreBounded(t *testing.T) {
	unserved, err := Listen(Config{Secret: secret, Network: memnet.New().Host(ipA)})
	require.NoError(t, err)
	defer unserved.Close()
	for range 3 * maxPackets {
		unserved.Gossip().Send([]byte("rumour"), netip.MustParseAddrPort(addrB))
	}
	assert.Len(t, unserved.packets.out, maxPackets)
}

func TestGossipStreams(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, _, _ := pair(t, network)
		near, err := a.Gossip().Dial(t.Context(), addrB)
		require.NoError(t, err)
		far := <-b.Gossip().Streams
		pass(2 * handshakeTimeout) // The handshake leaves no deadline behind.
		_, err = io.WriteString(near, "state")
		require.NoError(t, err)
		require.NoError(t, near.Close())
		got, err := io.ReadAll(far)
		require.NoError(t, err)
		assert.Equal(t, "state", string(got))
		require.NoError(t, far.Close())

		_, err = a.Gossip().Dial(t.Context(), addrB)
		require.NoError(t, err)
		pass(handshakeTimeout)
		assert.Equal(t, [2]int{0, 0}, b.inboundCounts(), "a stream that nobody takes is closed")

		_, err = start(t, network.Host(ipC), Config{Secret: otherSecret}).Gossip().Dial(t.Context(), addrB)
		assert.ErrorContains(t, err, "different secret")
	})
}

func FuzzPacket(f *testing.F) {
	id, err := newIdentity(Config{Secret: secret})
	require.NoError(f, err)
	p := newPackets(id, nil)
	golden, _ := hex.DecodeString(goldenPacket)
	f.Add(golden)
	f.Add(p.header)
	f.Fuzz(func(t *testing.T, packet []byte) {
		_, ok := p.open(packet)
		require.Equal(t, bytes.Equal(packet, golden), ok)
	})
}

func TestTheLargestPacketFitsAVPN(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		const mtu, ipv6, udp = 1280, 40, 8
		a := start(t, network.Host(ipA), Config{Secret: secret})
		assert.Len(t, a.packets.seal(make([]byte, system.MaxPacket)), mtu-ipv6-udp)
	})
}
