package driver

import (
	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/format/codec"
)

// maxWaitingPings limits the datagrams of guests that wait for the lock machine. Beyond it, the newest is dropped.
const maxWaitingPings = guests.MaxGuests

// onGuestPing answers a guest's datagram (G6). At most one goroutine at a time waits for the lock machine on behalf of
// guests, so the others go on delivering the members' heartbeats.
func (m *Member) onGuestPing(data []byte, respond func([]byte)) {
	ping, err := codec.DecodePing(data)
	if err != nil {
		m.Noise.Write(zap.WarnLevel, "ignored a malformed message from a guest", zap.Error(err))
		return
	}
	m.guestPings.TryDo(func() (afterwards func()) {
		m.Enter()
		renewal, ok := m.Core.Guests.Ping(ping)
		m.Exit()
		if !ok {
			return nil
		}
		return func() { respond(codec.EncodeRenewal(renewal)) }
	})
}
