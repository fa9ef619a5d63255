package tokenring

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
)

// report carries our holds into a new view (T5). A writer keeps its token and a reader its signature;
// all other tokens and signatures ended with the old view.
func (m *Machine) report(held []algo.Claim) {
	m.out.Sent = slices.Grow(m.out.Sent, len(held)+len(m.members))
	for _, c := range held {
		l := m.add(c.Name)
		l.mode, l.step, l.used = c.Mode, holding, true
		if c.Mode == algo.Exclusive {
			l.token, l.unmade = true, false
		} else {
			l.signed = true
		}
		if l.home != m.self {
			m.out.Send(l.home, algo.Message{Kind: algo.Holds, Name: c.Name, Mode: c.Mode})
		}
	}
	for member := range (m.silent | m.fresh).All() {
		m.out.Send(member, algo.Message{Kind: algo.Ready})
	}
}

// onHolds notes that a writer has the token already, or that the new one must bear a reader's signature.
func (m *Machine) onHolds(l *lock, from int, mode algo.Mode) {
	switch {
	case !l.unmade:
		m.marks.Hit("ring: a token reaches its home before the report of it")
	case mode == algo.Exclusive:
		l.unmade = false
		m.noteBorrower(l, from)
	default:
		m.marks.Hit("ring: a home signs for a reported reader")
		l.signers = l.signers.With(from)
	}
}

// onReady makes the tokens that nobody has reported, once the last member has spoken.
func (m *Machine) onReady(from int) {
	awaited := m.silent.Has(from)
	if m.silent, m.fresh = m.silent.Without(from), m.fresh.Without(from); m.silent != 0 || !awaited {
		return
	}
	for _, l := range m.names.Busy() {
		if l.unmade {
			l.token, l.unmade = true, false
		}
		m.settle(l)
	}
}
