package ricartagrawala

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
)

// selection is the state with which this node chooses the peers to ask (rule W6). Any choice is safe.
type selection struct {
	// slow holds the peers that have left a request unanswered until other peers were asked instead.
	slow algo.Set
	// trialDue is true if the next request must also go to the slow peers, to test them.
	trialDue bool
	// trial is the stamp of that request, until the short timer fires. A peer that answers by then is no longer slow.
	trial lamport.Stamp
	// watching holds the waiting claims that may have to ask more peers.
	watching []*lock
}

// A watch is the state of one waiting claim in selection.watching.
type watch struct {
	place int // place is the claim's index in watching, plus one. Zero means that it is not watched.
	ticks int // ticks counts the firings of the short timer, up to overdueTicks.
}

// overdueTicks is how many firings of the short timer make a wait overdue. All waits share the timer, so the first
// firing may come at once.
const overdueTicks = 2

func (w *watch) watched() bool { return w.place != 0 }
func (w *watch) overdue() bool { return w.ticks == overdueTicks }

// firstChoice returns the peers that a new claim asks. It starts with the peers whose replies are needed in any case.
// It completes a quorum with the next members of the view that are not slow, which spreads the load.
func (m *Machine) firstChoice(l *lock) algo.Set {
	choice := l.named
	if m.size%2 == 0 && !m.quorum(choice) { // Half of the view is a quorum if it includes the oldest member.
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

// noteAnswer marks a slow peer as no longer slow if it has answered the trial request in time.
func (m *Machine) noteAnswer(peer int, to lamport.Stamp) {
	if to == m.trial && m.slow.Has(peer) {
		m.marks.Hit("ra: a slow member is quick again")
		m.slow = m.slow.Without(peer)
	}
}

// updateWatch keeps a claim in m.watching for as long as asking more peers could shorten its wait.
func (m *Machine) updateWatch(l *lock) {
	switch {
	case l.asked == m.peers || m.quorum(l.replied|l.named):
		m.unwatch(l)
	case !l.watched():
		m.watching = append(m.watching, l)
		l.place = len(m.watching)
		m.start(algo.Short)
	}
}

// askMorePeers makes each overdue claim ask the remaining peers that are not slow. If there are none, it asks the slow
// ones.
func (m *Machine) askMorePeers() {
	m.trial = lamport.Stamp{}
	for _, l := range slices.Backward(m.watching) { // unwatch moves the last element, so iterate backwards.
		if l.ticks = min(l.ticks+1, overdueTicks); l.overdue() {
			m.marks.Hit("ra: an overdue wait asks more members")
			rest := m.peers &^ l.asked
			if rest&^m.slow != 0 {
				rest &^= m.slow
			}
			m.ask(l, rest)
			m.updateWatch(l)
		}
	}
	if len(m.watching) > 0 {
		m.start(algo.Short)
	}
}

// stopWatching ends the watch of a claim. If the wait was long, it marks the peers that have not answered as slow, and
// those that have as not slow. It does not judge named peers, because they may have deferred the request.
func (m *Machine) stopWatching(l *lock, late bool) {
	m.unwatch(l)
	if unanswered := l.asked &^ l.replied &^ l.named; late && unanswered != 0 {
		m.slow = m.slow&^(l.replied&^l.named) | unanswered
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
