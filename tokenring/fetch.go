package tokenring

import "github.com/peerlock/peerlock/internal/algo"

// goesDirect reports whether a new claim should begin with a fetch, and not round the ring.
func (m *Machine) goesDirect(l *lock, try bool) bool {
	onItsWay := l.asked || l.rivalled // Under contention the token comes round anyway.
	return !m.textbook && (try || !onItsWay)
}

// fetch asks for the token by way of its home, and so of no member that has no part in the name (T4).
// It reports false if we are the home, and have nobody to ask.
func (m *Machine) fetch(l *lock) bool {
	msg := algo.Message{Kind: algo.Fetch, Name: l.slot.Name}
	if l.try {
		msg.Try, msg.Mode, msg.Stamp = true, l.mode, l.stamp
	}
	if l.home == m.self {
		return m.refer(l, m.self, msg)
	}
	m.out.Send(l.home, msg)
	return true
}

// onFetch answers a fetch, at the home or at the member to which that has referred it (T4, T9).
func (m *Machine) onFetch(l *lock, asker int, msg algo.Message) {
	switch {
	case l.spare():
		m.jump(l, asker)
	case l.token && msg.Try:
		m.marks.Hit("ring: a writer refuses the fetch of a try")
		m.out.Send(asker, algo.Message{Kind: algo.Busy, Name: msg.Name, Stamp: msg.Stamp})
	case !m.refer(l, asker, msg):
		m.out.Send(asker, algo.Message{Kind: algo.Out, Name: msg.Name})
		m.expect(l, asker, msg)
	}
}

// refer hands a fetch on to the borrower, if there is one. Only a
// home has a borrower, so no fetch is referred twice.
func (m *Machine) refer(l *lock, asker int, msg algo.Message) bool {
	to := l.borrower.Without(asker)
	if to == 0 || l.token || m.textbook {
		return false
	}
	m.marks.Hit("ring: a home refers a fetch")
	msg.Kind, msg.Stamp.Node = algo.Refer, asker
	m.out.Send(to.First(), msg)
	m.expect(l, asker, msg)
	return true
}

// expect has a home assume that an asker who waits will have the token next, one way or another. A
// borrower that has turned the asker away must put that right, if the token stays with it.
func (m *Machine) expect(l *lock, asker int, fetch algo.Message) {
	switch {
	case fetch.Try:
	case l.home == m.self:
		m.noteBorrower(l, asker)
	default:
		m.noteStray(l)
	}
}

// noteBorrower has a home remember where its token is. If that is out of date, the asker goes round the ring.
func (m *Machine) noteBorrower(l *lock, member int) {
	if l.home == m.self && !l.unmade {
		l.borrower = algo.Set(0).With(member).Without(m.self)
	}
}

// noteStray records that the home may not know that the token is here. The news waits for a sweep, by
// which time a token in demand has long gone on.
func (m *Machine) noteStray(l *lock) {
	if !l.astray && !m.textbook && l.home != m.self {
		l.astray, m.moved = true, append(m.moved, l.slot.Name)
		m.out.Start(algo.Sweep)
	}
}

// tellHomes says which of the tokens that strayed here have stayed.
func (m *Machine) tellHomes() {
	for _, name := range m.moved {
		if l := m.names.Find(name); l != nil && l.astray {
			if l.astray = false; l.token {
				m.marks.Hit("ring: a home is told where its token is")
				m.out.Send(l.home, algo.Message{Kind: algo.Here, Name: name})
			}
		}
	}
	m.moved = nil
}
