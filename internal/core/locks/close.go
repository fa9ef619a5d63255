package locks

import (
	"cmp"

	"github.com/peerlock/peerlock/internal/wire"
)

// Close begins V3. It ends this process's waits, tells its holders, and gives them a lease.
// Guests are still served.
func (m *Machine) Close() {
	m.closeBy = min(m.closeBy, max(m.now+m.Lease(), m.standing.Notice))
	for _, r := range m.requests() {
		switch {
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

// Drained reports whether, after Close, nobody counts on this node's names but guests that hold them, and its
// windows have been handed over.
func (m *Machine) Drained() bool { return m.pinned == 0 && m.quiet == 0 && m.windows.Left() }

// handOverWindows begins O4 once the holders of a node that closes have finished.
func (m *Machine) handOverWindows() {
	if m.closeBy != wire.Never && m.pinned == 0 {
		m.windows.Leave(max(m.closeBy, m.now+m.Lease()/4))
	}
}
