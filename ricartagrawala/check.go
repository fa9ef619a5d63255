package ricartagrawala

import (
	"errors"

	"github.com/peerlock/peerlock/internal/algo"
)

// valid reports whether a correct member could have sent msg.
func (m *Machine) valid(from int, msg algo.Message) bool {
	nameless := msg.Kind == algo.Reported || msg.Kind == algo.Swamped
	carriesSet := msg.Kind == algo.Reply || msg.Kind == algo.Deferred
	fromPeer := from >= 0 && m.peers.Has(from)
	nameOK := nameless == (msg.Name == "")
	setOK := msg.Set == 0 || carriesSet && msg.Set&^m.peers == 0
	if !fromPeer || !nameOK || !setOK || msg.Mode > algo.Exclusive {
		return false
	}
	switch msg.Kind {
	case algo.Request:
		return msg.Stamp.Node == from && msg.Mode.Valid()
	case algo.Cancel:
		return msg.Stamp.Node == from
	case algo.Reply, algo.Busy, algo.Deferred:
		l := m.names.Find(msg.Name)
		current := l != nil && l.waits() && l.stamp == msg.Stamp
		possible := current && l.asked.Has(from) && (l.try || msg.Kind != algo.Busy)
		return msg.Stamp.Node == m.self && (!current || possible)
	case algo.Report:
		return msg.Mode.Valid()
	default:
		return nameless || msg.Kind == algo.Return
	}
}

// Check returns an error if the machine has broken one of its invariants.
func (m *Machine) Check() error {
	return errors.Join(m.names.Check(m.lockViolation), m.records.Check(m.recordViolation), m.checkMachine())
}

func (m *Machine) checkMachine() error {
	if (m.unreported|m.alwaysNamed|m.slow)&^m.peers != 0 {
		return errors.New("a member is marked as unreported, always named or slow, but is not a peer")
	}
	if m.tellsWitnesses() && m.names.Len() > 2*m.cache {
		return errors.New("the witnesses keep records of too many names")
	}
	for _, names := range m.unsent {
		if len(names) > 0 && !m.running.Has(algo.Short) {
			return errors.New("a Return is queued, but no timer is running")
		}
	}
	for i, l := range m.watching {
		if l.place != i+1 || !l.waits() || !m.running.Has(algo.Short) {
			return errors.New("a watched claim is misplaced, is not waiting, or has no timer")
		}
	}
	return nil
}

// lockViolation returns the invariant that l breaks between two calls, or "".
func (m *Machine) lockViolation(l *lock, idle bool) string {
	switch {
	case idle != (l.claim == claim{}) || idle != (l.mode == algo.None):
		return "a name must be idle exactly if it has no claim"
	case idle && (l.permit == algo.None || !m.running.Has(algo.Sweep)):
		return "an idle name has no permission, or no sweep is due to return it"
	case (l.replied|l.named)&^l.asked|l.asked&^l.recordedBy|l.recordedBy&^m.peers != 0:
		return "a peer has replied or is named without being asked, or was asked and would get no Return"
	case l.waits() && (l.asked == l.replied || l.permit != algo.None || l.stamp.Node != m.self):
		return "a claim waits without an unanswered request, or although it has a permission"
	case l.waits() && !l.watched() && l.asked != m.peers && !m.quorum(l.replied|l.named):
		return "a wait depends on a peer that it does not need, and is not watched"
	}
	others := m.peers
	for _, theirs := range l.deferred {
		if !others.Has(theirs.stamp.Node) {
			return "a deferred request is not from a peer, or is that peer's second"
		}
		if !l.mode.Conflicts(theirs.mode) || !l.held && theirs.stamp.Before(l.stamp) {
			return "a request is deferred, and our claim does not come first"
		}
		others = others.Without(theirs.stamp.Node)
	}
	return ""
}

// recordViolation returns the invariant that r breaks, or "".
func (m *Machine) recordViolation(r *record, _ bool) string {
	if all := r.readers | r.writers; all == 0 || all&^m.peers != 0 || r.readers&r.writers != 0 {
		return "a record is empty, lists a member that is not a peer, or lists a peer as both reader and writer"
	}
	return ""
}
