package tokenring

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
)

// State counts the names that the machine remembers.
func (m *Machine) State() algo.State { return m.names.State() }

// Check returns an error if the machine has broken one of its invariants.
func (m *Machine) Check() error { return m.names.Check(m.violation) }

// violation returns the invariant that l breaks between two calls, or "".
func (m *Machine) violation(l *lock, idle bool) string {
	reads, writes := l.step == holding && l.mode == algo.Shared, l.step >= recalling && l.mode == algo.Exclusive
	inUse := l.step != unclaimed || l.asked || l.owed
	switch {
	case (l.step == unclaimed) != (l.mode == algo.None):
		return "a claim lacks its mode or its step"
	case idle && (inUse || !l.used):
		return "an idle name is needed, or was never used"
	case writes && (!l.token || (l.signers == 0) != (l.step == holding)):
		return "a writer must have the token, and hold exactly if nobody else has signed it"
	case reads && !l.signed:
		return "a reader holds without its signature"
	case l.recalled != lamport.Stamp{} && !reads, l.contended && l.step != holding:
		return "another member waits for a hold that has ended"
	case l.signers.Has(m.self) || l.signers != 0 && !l.token && !l.awaitingReports:
		return "the signatures include ours, or are here without the token"
	case l.awaitingReports && (l.token || l.home != m.self || m.unreported == 0), l.probes != nil && !l.awaitingReports:
		return "only a home that lacks the token and a member's report may await reports or keep probes"
	case l.askedUnneeded && !l.asked, l.owedUnneeded && !l.owed:
		return "a Want is marked as unneeded, but is not outstanding"
	case l.askedAt != 0 && !l.asked, l.owedAt != 0 && !l.owed:
		return "a Want is marked as implicit, but is not outstanding"
	case l.streak != 0 && !l.token, m.textbook && l.circling != circling{}:
		return "a streak is counted without the token, or in textbook mode"
	case l.owed && (l.spare() || l.mayAsk()):
		return "our successor has asked, and we neither pass nor ask"
	case l.rewantDelayed && l.queues() && len(m.delayedRewants) == 0, l.inMoved && len(m.moved) == 0:
		return "a message is postponed, but no timer will send it"
	case l.borrower != 0 && (l.home != m.self || l.awaitingReports || l.borrower.Has(m.self)):
		return "only a home that has created its token may have a borrower, which must be another member"
	}
	return ""
}
