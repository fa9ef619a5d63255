package ricartagrawala

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
)

// pace is what this node needs for choosing whom to ask (W6). Any choice is safe.
type pace struct {
	slow     algo.Set      // The peers that others have had to stand in for.
	trialDue bool          // The next request goes to them as well.
	trial    lamport.Stamp // That request, until the short timer runs out. Who answers it by then is quick.
	watching []*lock       // The waits that may have to ask more peers.
}

// A watch is the short timer's view of one wait.
type watch struct {
	place int // In watching, from 1.
	ticks int // How often the timer has run out on it, up to patience.
}

// patience is how many ticks make a wait overdue. The timer is shared, so the first may come at once.
const patience = 2

func (w *watch) watched() bool { return w.place != 0 }
func (w *watch) overdue() bool { return w.ticks == patience }

// firstChoice returns whom a new wait asks: those that it needs anyway, and for the rest of a quorum
// the next quick members, which spreads the load.
func (m *Machine) firstChoice(l *lock) algo.Set {
	choice := l.named
	if m.size%2 == 0 && !m.quorum(choice) { // With the oldest member, half of the view will do.
		choice |= algo.Everyone(1) & m.peers &^ m.slow
	}
	for i := 1; i < m.size && !m.quorum(choice); i++ {
		if peer := (m.self + i) % m.size; !m.slow.Has(peer) {
			choice = choice.With(peer)
		}
	}
	if !m.quorum(choice) {
		choice = m.peers
	}
	if m.trialDue {
		m.trialDue, m.trial = false, l.stamp
		m.start(algo.Short)
		choice |= m.slow
	}
	return choice
}

// noteAnswer uses a slow peer again if it has passed its trial.
func (m *Machine) noteAnswer(peer int, to lamport.Stamp) {
	if to == m.trial && m.slow.Has(peer) {
		m.marks.Hit("ra: a slow member is quick again")
		m.slow = m.slow.Without(peer)
	}
}

// watchOver keeps a wait under watch for as long as asking more peers could shorten it.
func (m *Machine) watchOver(l *lock) {
	switch {
	case l.asked == m.peers || m.quorum(l.replied|l.named):
		m.unwatch(l)
	case !l.watched():
		m.watching = append(m.watching, l)
		l.place = len(m.watching)
		m.start(algo.Short)
	}
}

// hurry has each overdue wait ask the other quick peers, or at last the slow ones.
func (m *Machine) hurry() {
	m.trial = lamport.Stamp{}
	for _, l := range slices.Backward(m.watching) { // A wait that leaves is replaced by a later one.
		if l.ticks = min(l.ticks+1, patience); l.overdue() {
			m.marks.Hit("ra: an overdue wait asks more members")
			rest := m.peers &^ l.asked
			if rest&^m.slow != 0 {
				rest &^= m.slow
			}
			m.ask(l, rest)
			m.watchOver(l)
		}
	}
	if len(m.watching) > 0 {
		m.start(algo.Short)
	}
}

// stopWatching learns from a wait that ends late: who has left it unanswered is slow, and who has
// answered is not. A rival has its reasons for either.
func (m *Machine) stopWatching(l *lock, late bool) {
	m.unwatch(l)
	if laggards := l.asked &^ l.replied &^ l.named; late && laggards != 0 {
		m.slow = m.slow&^(l.replied&^l.named) | laggards
	}
}

func (m *Machine) unwatch(l *lock) {
	if l.watched() {
		n := len(m.watching) - 1
		last := m.watching[n]
		m.watching[l.place-1], last.place = last, l.place
		m.watching, l.place = m.watching[:n], 0
	}
}
