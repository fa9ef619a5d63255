package tokenring

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
)

// report carries our holds into a new view, and reports them to their homes (rule T5). A writer keeps its token, and a
// reader keeps its signature. All other tokens and signatures ended with the old view.
func (m *Machine) report(held []algo.Claim) {
	m.out.Sent = slices.Grow(m.out.Sent, len(held)+len(m.members))
	for _, c := range held {
		l := m.add(c.Name)
		l.mode, l.step, l.used = c.Mode, holding, true
		if c.Mode == algo.Exclusive {
			l.token, l.awaitingReports = true, false
		} else {
			l.signed = true
		}
		if l.home != m.self {
			m.out.Send(l.home, algo.Message{Kind: algo.Holds, Name: c.Name, Mode: c.Mode})
		}
	}
	for member := range (m.unreported | m.fresh).All() {
		m.out.Send(member, algo.Message{Kind: algo.Ready})
	}
}

// onHolds handles a report at the home. A writer already has the token, so the home must not create one. A reader's
// signature must go on the token that the home creates.
func (m *Machine) onHolds(l *lock, from int, mode algo.Mode) {
	switch {
	case !l.awaitingReports:
		m.marks.Hit("ring: a token reaches its home before the report of it")
	case mode == algo.Exclusive:
		l.awaitingReports = false
		m.noteBorrower(l, from)
	default:
		m.marks.Hit("ring: a home signs for a reported reader")
		l.signers = l.signers.With(from)
	}
}

// onReady records that a member has finished reporting. After the last member, it creates the tokens that no writer has
// reported.
func (m *Machine) onReady(from int) {
	awaited := m.unreported.Has(from)
	if m.unreported, m.fresh = m.unreported.Without(from), m.fresh.Without(from); m.unreported != 0 || !awaited {
		return
	}
	for _, l := range m.names.Busy() {
		if l.awaitingReports {
			l.token, l.awaitingReports = true, false
		}
		m.settle(l)
	}
}
