package tokenring

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
)

// Contended reports whether another member is known to wait for the claim that holds name.
func (m *Machine) Contended(name string) bool {
	l := m.names.Find(name)
	return l != nil && l.contended
}

// noteContention tells our predecessor whether any claim still waits behind our Want. It also tells this node when
// another member starts or stops waiting for its hold.
//
// These messages never change where the token goes. If a Want could be withdrawn, the Want and its withdrawal could
// follow each other round the ring for ever, crossing the token on every lap.
func (m *Machine) noteContention(l *lock) {
	if unneeded := !l.needed(); l.asked && unneeded != l.askedUnneeded {
		l.askedUnneeded = unneeded
		kind := algo.Unwant
		if !unneeded {
			m.marks.Hit("ring: somebody waits again behind an old want")
			kind = algo.Rewant
		}
		m.out.Send(m.prev, algo.Message{Kind: kind, Name: l.slot.Name, Stamp: lamport.Stamp{Time: l.askedAt}})
	}
	contended := l.mode == algo.Exclusive && l.awaited() || l.recalled != lamport.Stamp{}
	if l.step == holding && contended != l.contended {
		l.contended = contended
		m.out.Contended = append(m.out.Contended, l.slot.Name)
	}
}

// awaited reports whether a claim is known to wait behind our successor's Want.
func (l *lock) awaited() bool { return l.owed && !l.owedUnneeded }

// needed reports whether our predecessor should be told that a claim waits behind our Want.
func (l *lock) needed() bool { return !l.token && (l.awaited() || l.queues() && !l.rewantDelayed) }
