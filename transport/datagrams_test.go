package transport

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/wire"
)

func datagram(ballot uint64) wire.Control {
	c := control(ballot)
	c.Serial = ballot
	return c
}

func TestADatagramReachesOnlyTheProcessThatGaveItsKey(t *testing.T) {
	for name, cfg := range map[string]Config{"a secret": {Secret: secret}, "unsecured": {Insecure: true}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, network *memnet.Network) {
				hostB := network.Host(ipB)
				a, b := start(t, network.Host(ipA), cfg), start(t, hostB, cfg)
				a.Send(addrB, datagram(1)) // There has been no handshake.
				a.Send(addrB, control(2))
				pass(time.Second)
				a.Redial(addrB)
				a.Send(addrB, datagram(3))
				pass(time.Second)
				assert.Equal(t, []uint64{2, 3}, b.ballots.all())

				b.Close()
				restarted := start(t, hostB, cfg)
				a.Send(addrB, datagram(4))
				pass(time.Second)
				assert.Empty(t, restarted.ballots.all())
			})
		})
	}
}

func TestADamagedOrMisdirectedDatagramIsDropped(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		a, b, _, _ := pair(t, network)
		sent := &capturedPackets{}
		b.sealer.send(sent, nil, controlDatagram, codec.EncodeControl(datagram(1)))
		good := sent.last
		to := net.UDPAddrFromAddrPort(b.id.advertises())
		for i := range good {
			damaged := append([]byte(nil), good...)
			damaged[i] ^= 1
			_, _ = a.socket.WriteTo(damaged, to)
			_, _ = a.socket.WriteTo(good[:i], to)
			pass(time.Millisecond)
		}
		b.sealer.send(a.socket, to, guestResponse, codec.EncodeControl(datagram(2)))
		b.sealer.send(a.socket, to, controlDatagram, codec.EncodeControl(control(3))) // It has no serial number.
		_, _ = a.socket.WriteTo(good, to)
		pass(time.Second)
		assert.Equal(t, []uint64{1}, b.ballots.all())
	})
}

type capturedPackets struct {
	net.PacketConn
	last []byte
}

func (c *capturedPackets) WriteTo(data []byte, _ net.Addr) (int, error) {
	c.last = data
	return len(data), nil
}

func TestAGuestsDatagramIsAnsweredAfterItsConnectionHasEnded(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		start(t, network.Host(ipB), Config{Secret: secret}, func(h *Handlers) {
			h.GuestDatagram = func(request []byte, respond func([]byte)) { respond(append(request, '!')) }
		})
		dial, err := Dialer(Config{Secret: secret, Network: network.Host(ipA)})
		require.NoError(t, err)
		var route Route
		client, err := dial(t.Context(), addrB, func(r Route) { route = r })
		require.NoError(t, err)
		require.NoError(t, client.Close())

		var responses record[string]
		socket, err := route.Open(func(response []byte) { responses.add(string(response)) })
		require.NoError(t, err)
		defer socket.Close()
		socket.Send([]byte("hello"))
		pass(time.Second)
		assert.Equal(t, []string{"hello!"}, responses.all())
	})
}
