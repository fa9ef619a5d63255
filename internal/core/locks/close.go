package locks

import (
	"cmp"

	"github.com/peerlock/peerlock/internal/wire"
)

// Close begins V3. It ends this process's waits, tells its holders, and gives them and the open windows a lease.
// Guests are still served.
func (m *Machine) Close() {
	m.closeBy = min(m.closeBy, max(m.now+m.Lease(), m.standing.Notice))
	for _, r := range m.requests() {
		switch {
		case r.lingers():
			m.letGo(r)
		case r.guest() != nil:
		case r.State() == Waiting:
			m.fail(r, Aborted)
		case r.State() == Held:
			m.limit(r, cmp.Or(wire.Time(r.expires.Load()), wire.Never))
			r.closing = true
			r.changed()
		}
	}
	m.settle()
}

// Drained reports whether, after Close, nobody counts on this node's names but guests that hold them.
func (m *Machine) Drained() bool { return m.closeBy != wire.Never && m.pinned == 0 && m.quiet == 0 }
