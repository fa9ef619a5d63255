package tokenring

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
)

// circling is what it takes to spare the wants while a token is in demand (T10).
type circling struct {
	// These two travel with the token, as the stamp of a Pass.
	streak uint64 // How many passes it has made in a row, with no jump.
	writer int    // The last member to write during the streak, or else the one where that began.

	// The streak of the pass that left a want standing, or zero if the want was sent. An Unwant or
	// Rewant repeats it, so that one which has crossed the token is not taken for news of the next want.
	askedAt, owedAt uint64
}

// circles reports whether a pass with this streak leaves its want standing. Such a token has been passed
// on by every member, so all of them count streaks: one that does not would have ended it.
func (m *Machine) circles(streak uint64) bool { return streak > uint64(len(m.members)) }

// pass sends the token to our successor, which has asked for it.
func (m *Machine) pass(l *lock) {
	var stamp lamport.Stamp
	switch {
	case m.textbook:
	case l.streak == 0:
		stamp = lamport.Stamp{Time: 1, Node: m.self}
	default:
		stamp = lamport.Stamp{Time: l.streak + 1, Node: l.writer}
	}
	l.owed, l.owedInVain, l.owedAt = false, false, 0
	if m.circles(stamp.Time) {
		m.marks.Hit("ring: a token circles")
		l.owed, l.owedInVain, l.owedAt = true, true, stamp.Time
	}
	m.out.Send(m.next, algo.Message{Kind: algo.Pass, Name: l.slot.Name, Stamp: stamp, Set: m.giveUp(l)})
}

// onPass ends our want or, as the sender did, assumes the next. A lap that had no other writer ends the streak.
func (m *Machine) onPass(l *lock, stamp lamport.Stamp) {
	l.asked, l.askedInVain, l.askedAt = false, false, 0
	if m.textbook {
		return
	}
	if m.circles(stamp.Time) {
		l.asked, l.askedInVain, l.askedAt = true, true, stamp.Time
	}
	if stamp.Node != m.self {
		l.streak, l.writer = stamp.Time, stamp.Node
	}
}

// keepQuiet holds back the Rewant of a claim whose want is assumed: most often the token comes first.
func (m *Machine) keepQuiet(l *lock) {
	if l.askedAt != 0 && l.askedInVain {
		l.tacit, m.tacit = true, append(m.tacit, l.slot.Name)
		m.out.Start(algo.Short)
	}
}

// speakUp lets the holders know of the tacit claims that still wait.
func (m *Machine) speakUp() {
	for _, name := range m.tacit {
		if l := m.names.Find(name); l != nil && l.tacit {
			l.tacit = false
			m.noteContention(l)
		}
	}
	m.tacit = nil
}
