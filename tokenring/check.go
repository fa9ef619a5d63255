package tokenring

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
)

// State sums up what the machine remembers.
func (m *Machine) State() algo.State { return m.names.State() }

// Check returns an error if the machine has broken one of its invariants.
func (m *Machine) Check() error { return m.names.Check(m.broken) }

// broken says which invariant l breaks between two calls, if any.
func (m *Machine) broken(l *lock, idle bool) string {
	reads, writes := l.step == holding && l.mode == algo.Shared, l.step >= recalling && l.mode == algo.Exclusive
	switch {
	case (l.step == unclaimed) != (l.mode == algo.None):
		return "a claim lacks its mode or its step"
	case idle && (l.step != unclaimed || l.asked || l.owed || !l.used):
		return "an idle name is needed, or was never used"
	case writes && (!l.token || (l.signers == 0) != (l.step == holding)):
		return "a writer must have the token, and hold exactly if nobody else has signed it"
	case reads && !l.signed:
		return "a reader holds without its signature"
	case l.recalled != lamport.Stamp{} && !reads, l.contended && l.step != holding:
		return "somebody waits for a hold that is over"
	case l.signers.Has(m.self) || l.signers != 0 && !l.token && !l.unmade:
		return "the signatures include ours, or are here without the token"
	case l.unmade && (l.token || l.home != m.self || m.silent == 0), l.probes != nil && !l.unmade:
		return "only a home that lacks the token and a report may wait for one"
	case l.askedInVain && !l.asked, l.owedInVain && !l.owed:
		return "a want is in vain, and does not stand"
	case l.askedAt != 0 && !l.asked, l.owedAt != 0 && !l.owed:
		return "a want is assumed, and does not stand"
	case l.streak != 0 && !l.token, m.textbook && l.circling != circling{}:
		return "a streak is counted without the token, or by the textbook"
	case l.owed && l.spare(), l.owed && !l.token && !l.unmade && !l.asked:
		return "our successor has asked, and we neither pass nor ask"
	case l.tacit && l.queues() && len(m.tacit) == 0, l.astray && len(m.moved) == 0:
		return "news is held back, and no timer will send it"
	case l.borrower != 0 && (l.home != m.self || l.unmade || l.borrower.Has(m.self)):
		return "only a home whose token is made has a borrower"
	}
	return ""
}
