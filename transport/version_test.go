package transport

import (
	"encoding/hex"
	"io"
	"net"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/wire"
)

func TestANodeThatAnswersWithAnotherVersionIsRefused(t *testing.T) {
	for remedy, versions := range map[string][2]uint32{
		"an older release of peerlock, with wire version 2 where this side has 3; upgrade it":       {1, 2},
		"a newer release of peerlock, with wire version 4 where this side has 3; upgrade this side": {4, 5},
	} {
		simulate(t, func(t *testing.T, network *memnet.Network) {
			a := start(t, network.Host(ipA), Config{Secret: secret})
			impostor(t, network.Host(ipB), addrB, func(c net.Conn) {
				_, _ = readHello(c)
				_ = writeHello(c, &pb.Hello{Cluster: []byte("peerlock"), MinVersion: versions[0], MaxVersion: versions[1], Security: uint32(bySecret)})
				_, _ = io.Copy(io.Discard, c)
			})
			a.Send(addrB, control(1))
			synctest.Wait()
			require.Len(t, a.faults.all(), 1)
			assert.Equal(t, wire.OtherVersion, a.faults.all()[0].Kind)
			assert.False(t, a.faults.all()[0].Vacant)
			assert.Contains(t, a.faults.all()[0].Detail, remedy)

			_, err := Dial(t.Context(), Config{Secret: secret, Network: network.Host(ipC)}, addrB)
			assert.ErrorContains(t, err, remedy)
		})
	}
}

func TestACallerWithAnotherVersionIsReportedIfItIsOurs(t *testing.T) {
	for name, c := range map[string]struct {
		cfg      Config
		edit     func(*pb.Hello)
		reported bool
	}{
		"a peer":                 {Config{Secret: secret}, func(*pb.Hello) {}, true},
		"a peer's gossip":        {Config{Secret: secret}, func(h *pb.Hello) { h.Gossip = true }, true},
		"a peer with no secret":  {Config{Insecure: true}, func(*pb.Hello) {}, true},
		"an accepted secret":     {Config{Secret: otherSecret, AcceptSecrets: []string{secret}}, func(h *pb.Hello) { h.Keys = h.Keys[1:] }, true},
		"a guest":                {Config{Secret: secret}, func(h *pb.Hello) { h.Addr = nil }, false},
		"another secret":         {Config{Secret: secret}, func(h *pb.Hello) { h.Keys[0]++ }, false},
		"one without our secret": {Config{Secret: secret}, func(h *pb.Hello) { h.Security, h.Keys = uint32(unsecured), nil }, false},
		"another cluster":        {Config{Secret: secret}, func(h *pb.Hello) { h.Cluster = []byte("other") }, false},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, network *memnet.Network) {
				var reported record[string]
				a := start(t, network.Host(ipA), c.cfg, func(h *Handlers) {
					h.Fault = func(addr string, f wire.Fault) {
						assert.Equal(t, wire.OtherVersion, f.Kind)
						assert.Contains(t, f.Detail, "upgrade it")
						reported.add(addr)
					}
				})
				hello := a.id.hello()
				hello.MinVersion, hello.MaxVersion, hello.Addr = 1, 2, []byte(addrB)
				for _, k := range a.id.keys {
					hello.Keys = append(hello.Keys, k.id)
				}
				c.edit(hello)
				call := dialRaw(t, network.Host(ipB), addrA)
				require.NoError(t, writeHello(call, hello))

				answer, err := readHello(call)
				require.NoError(t, err, "the caller needs the answer to say what is wrong")
				assert.EqualValues(t, wire.Version, answer.MinVersion)
				assert.True(t, isClosed(call))
				assert.Equal(t, 1, a.logs.FilterMessage("refused an inbound connection").Len())
				if c.reported {
					assert.Equal(t, []string{addrB}, reported.all())
				} else {
					assert.Empty(t, reported.all())
				}
			})
		})
	}
}

func TestGossipOfAnotherVersionIsDropped(t *testing.T) {
	// A node of wire version 2 sealed this with the same secret, for the same cluster.
	packet, err := hex.DecodeString("0101ffccf9618fdc7562d083d0b7145b0b0a9d4487cbca423a379689bc59eb459615c870dfbfe1ca0170")
	require.NoError(t, err)
	simulate(t, func(t *testing.T, network *memnet.Network) {
		_, ok := start(t, network.Host(ipA), Config{Secret: secret}).packets.open(packet)
		assert.False(t, ok)
	})
}
