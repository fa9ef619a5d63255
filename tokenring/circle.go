package tokenring

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
)

// circling is the state that lets a token under contention circle without Wants (rule T10). After more than N passes in
// a row, each Pass leaves an implicit Want behind, as if the receiver had already asked again.
type circling struct {
	// The first three fields travel with the token, in the Stamp and Try of a Pass.
	streak         uint64 // streak counts the token's consecutive passes, without a jump.
	writer         int    // writer is the last member that wrote during the streak, or else the member where it began.
	writerHadQueue bool   // writerHadQueue is true if more callers were waiting on that writer's node.

	// askedAt and owedAt identify an implicit Want by the streak of the Pass that created it. They are zero for a Want
	// that was sent. An Unwant or Rewant carries this number, so one that crosses the token in transit is not applied
	// to the next Want.
	askedAt, owedAt uint64
}

// circles reports whether a Pass with this streak leaves an implicit Want. Every member has passed such a token on, so
// none is in textbook mode: a member in that mode would have reset the streak.
func (m *Machine) circles(streak uint64) bool { return streak > uint64(len(m.members)) }

// noteWrite records that this node has written. The streak ends if two consecutive writers both have callers queued.
// Such nodes get far more done if each serves its own callers until the other's Want arrives.
func (m *Machine) noteWrite(l *lock) {
	writerHadQueue := !m.textbook && m.queued != nil && m.queued(l.slot.Name)
	if writerHadQueue && l.writerHadQueue && l.writer != m.self {
		l.streak = 0
	}
	if l.writerHadQueue, l.writer = writerHadQueue, 0; l.streak > 0 {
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
	l.owed, l.owedUnneeded, l.owedAt = false, false, 0
	if m.circles(stamp.Time) {
		m.marks.Hit("ring: a token circles")
		l.owed, l.owedUnneeded, l.owedAt = true, true, stamp.Time
	}
	msg := algo.Message{Kind: algo.Pass, Name: l.slot.Name, Stamp: stamp, Try: l.writerHadQueue}
	msg.Set = m.giveUp(l)
	m.out.Send(m.next, msg)
}

// onPass ends our Want. If the token is circling, it records the implicit Want that the sender has also recorded. The
// streak ends if no other member has written in the last lap.
func (m *Machine) onPass(l *lock, stamp lamport.Stamp, writerHadQueue bool) {
	l.asked, l.askedUnneeded, l.askedAt = false, false, 0
	if m.textbook {
		return
	}
	if m.circles(stamp.Time) {
		l.asked, l.askedUnneeded, l.askedAt = true, true, stamp.Time
	}
	if stamp.Node != m.self {
		l.streak, l.writer, l.writerHadQueue = stamp.Time, stamp.Node, writerHadQueue
	}
}

// delayRewant postpones the Rewant of a claim that relies on an implicit Want. The token usually arrives before the
// message is needed.
func (m *Machine) delayRewant(l *lock) {
	if l.askedAt != 0 && l.askedUnneeded {
		l.rewantDelayed, m.delayedRewants = true, append(m.delayedRewants, l.slot.Name)
		m.out.Start(algo.Short)
	}
}

// sendDelayedRewants sends the postponed Rewant of each claim that still waits.
func (m *Machine) sendDelayedRewants() {
	for _, name := range m.delayedRewants {
		if l := m.names.Find(name); l != nil && l.rewantDelayed {
			l.rewantDelayed = false
			m.noteContention(l)
		}
	}
	m.delayedRewants = nil
}
