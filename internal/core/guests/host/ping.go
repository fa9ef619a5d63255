package host

import (
	"maps"
	"slices"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/wire"
)

// maxSilentLeases is for how many leases after its last request a guest's pings count. A guest whose connections bring
// nothing cannot unlock, so it must not keep its names for ever.
const maxSilentLeases = 15

// A pingFilter decides which of a session's pings count (G6). Its zero value lets none count, which suits a session that has
// been handed off to this host: the guest may believe in holds that the handoff left out, until its Hello has listed them.
type pingFilter struct {
	earliest wire.Time // earliest is the least Sent that a ping may have.
	until    wire.Time // until is when pings stop counting, by the host's clock.
}

// requested notes a request that has arrived on a connection.
func (f *pingFilter) requested(e *env, sent wire.Time) {
	f.earliest, f.until = max(f.earliest, sent), e.now+maxSilentLeases*e.locks.Lease()
}

// admit reports whether a ping counts. It counts once, and not if it was sent before a message that has arrived already.
func (f *pingFilter) admit(now, sent wire.Time) bool {
	if now >= f.until || sent < f.earliest {
		return false
	}
	f.earliest = sent + 1
	return true
}

// Ping handles a guest's datagram, and returns the renewal that answers it, if there is one (G6).
func (m *Machine) Ping(ping guests.Ping) (guests.Renewal, bool) {
	s := m.served(ping.Session)
	if s == nil || !s.pings.admit(m.now, ping.Sent) {
		return guests.Renewal{}, false
	}
	m.sessions.heardFrom(s)
	standing := m.locks.Standing()
	if standing == nil || len(s.ended) > guests.MaxEnded {
		return guests.Renewal{}, false
	}
	return guests.Renewal{Session: s.id, Echo: ping.Sent, GuestLease: s.renew(standing), Ended: slices.Sorted(maps.Keys(s.ended))}, true
}
