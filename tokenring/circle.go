package tokenring

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
)

// circling is what it takes to spare the wants while a token is in demand (T10).
type circling struct {
	// These travel with the token, as the Stamp and Try of a Pass.
	streak  uint64 // How many passes it has made in a row, with no jump.
	writer  int    // The last member to write during the streak, or else the one where that began.
	crowded bool   // That writer had more callers waiting.

	// The streak of the pass that left a want standing, or zero if the want was sent. An Unwant or
	// Rewant repeats it, so that one which has crossed the token is not taken for news of the next want.
	askedAt, owedAt uint64
}

// circles reports whether a pass with this streak leaves its want standing. Such a token has been passed
// on by every member, so all of them count streaks: one that does not would have ended it.
func (m *Machine) circles(streak uint64) bool { return streak > uint64(len(m.members)) }

// noteWrite records that we have written. Between two members with queues of callers the streak ends: they
// ask again at once, and get far more done if each may serve its own until the other's want arrives.
func (m *Machine) noteWrite(l *lock) {
	crowded := !m.textbook && m.queued != nil && m.queued(l.slot.Name)
	if crowded && l.crowded && l.writer != m.self {
		l.streak = 0
	}
	if l.crowded, l.writer = crowded, 0; l.streak > 0 {
		l.writer = m.self
	}
}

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
	msg := algo.Message{Kind: algo.Pass, Name: l.slot.Name, Stamp: stamp, Try: l.crowded}
	msg.Set = m.giveUp(l)
	m.out.Send(m.next, msg)
}

// onPass ends our want or, as the sender did, assumes the next. A lap that had no other writer ends the streak.
func (m *Machine) onPass(l *lock, stamp lamport.Stamp, crowded bool) {
	l.asked, l.askedInVain, l.askedAt = false, false, 0
	if m.textbook {
		return
	}
	if m.circles(stamp.Time) {
		l.asked, l.askedInVain, l.askedAt = true, true, stamp.Time
	}
	if stamp.Node != m.self {
		l.streak, l.writer, l.crowded = stamp.Time, stamp.Node, crowded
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
