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

// noteContention tells our predecessor whether anybody still waits behind our Want, and tells the node
// when somebody starts or stops waiting for its hold.
//
// None of this steers the token. If a Want could be taken back, it and its retraction could chase each
// other round the ring for ever, crossing the token on every lap.
func (m *Machine) noteContention(l *lock) {
	if inVain := !l.needed(); l.asked && inVain != l.askedInVain {
		l.askedInVain = inVain
		kind := algo.Unwant
		if !inVain {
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

// awaited reports whether somebody is known to wait behind our successor's want.
func (l *lock) awaited() bool { return l.owed && !l.owedInVain }

// needed reports whether our predecessor is to know that somebody waits behind ours.
func (l *lock) needed() bool { return !l.token && (l.awaited() || l.queues() && !l.tacit) }
