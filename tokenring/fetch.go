package tokenring

import "github.com/peerlock/peerlock/internal/algo"

// startsWithFetch reports whether a new claim should begin with a Fetch instead of a Want.
func (m *Machine) startsWithFetch(l *lock, try bool) bool {
	onItsWay := l.asked || l.wasContended // Under contention the token comes round anyway.
	return !m.textbook && (try || !onItsWay)
}

// fetch asks the home for the token, which involves no member that does not use the name (rule T4). It reports false if
// this node is the home and knows of no member to ask.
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

// onFetch answers a Fetch. It runs at the home, or at the member to which the home has referred the Fetch (rules T4 and
// T9).
func (m *Machine) onFetch(l *lock, requester int, msg algo.Message) {
	switch {
	case l.spare():
		m.jump(l, requester)
	case l.token && msg.Try:
		m.marks.Hit("ring: a writer refuses the fetch of a try")
		m.out.Send(requester, algo.Message{Kind: algo.Busy, Name: msg.Name, Stamp: msg.Stamp})
	case !m.refer(l, requester, msg):
		m.out.Send(requester, algo.Message{Kind: algo.Out, Name: msg.Name})
		m.predictBorrower(l, requester, msg)
	}
}

// refer forwards a Fetch to the borrower, and reports false if there is none. Only a home has a borrower, so no Fetch
// is referred twice.
func (m *Machine) refer(l *lock, requester int, msg algo.Message) bool {
	to := l.borrower.Without(requester)
	if to == 0 || l.token || m.textbook {
		return false
	}
	m.marks.Hit("ring: a home refers a fetch")
	msg.Kind, msg.Stamp.Node = algo.Refer, requester
	m.out.Send(to.First(), msg)
	m.predictBorrower(l, requester, msg)
	return true
}

// predictBorrower updates the home's guess after a Fetch that did not get the token at once. The home assumes that a
// requester that waits will get the token next. A borrower that has refused the Fetch must correct that guess if it
// keeps the token.
func (m *Machine) predictBorrower(l *lock, requester int, fetch algo.Message) {
	switch {
	case fetch.Try:
	case l.home == m.self:
		m.noteBorrower(l, requester)
	default:
		m.noteMoved(l)
	}
}

// noteBorrower records at the home which member has the token. The record is only a hint: if it is wrong, a requester
// falls back to the ring.
func (m *Machine) noteBorrower(l *lock, member int) {
	if l.home == m.self && !l.awaitingReports {
		l.borrower = algo.Set(0).With(member).Without(m.self)
	}
}

// noteMoved records that the home may not know that the token is here. The home is told at the next sweep. A token
// under contention will have moved on by then, so it causes no message.
func (m *Machine) noteMoved(l *lock) {
	if !l.inMoved && !m.textbook && l.home != m.self {
		l.inMoved, m.moved = true, append(m.moved, l.slot.Name)
		m.out.Start(algo.Sweep)
	}
}

// tellHomes sends Here for each token in m.moved that is still at this node.
func (m *Machine) tellHomes() {
	for _, name := range m.moved {
		if l := m.names.Find(name); l != nil && l.inMoved {
			if l.inMoved = false; l.token {
				m.marks.Hit("ring: a home is told where its token is")
				m.out.Send(l.home, algo.Message{Kind: algo.Here, Name: name})
			}
		}
	}
	m.moved = nil
}
