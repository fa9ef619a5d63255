package host

import (
	"iter"

	"github.com/peerlock/peerlock/internal/core/locks"
)

// AllGuests yields the guest of each session.
func (m *Machine) AllGuests() iter.Seq[*locks.Guest] {
	return func(yield func(*locks.Guest) bool) {
		for s := range m.sessions.all() {
			if !yield(s.guest) {
				return
			}
		}
	}
}
