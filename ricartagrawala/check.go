package ricartagrawala

import (
	"errors"

	"github.com/peerlock/peerlock/internal/algo"
)

// sensible reports whether an honest member could have sent msg.
func (m *Machine) sensible(from int, msg algo.Message) bool {
	nameless := msg.Kind == algo.Reported || msg.Kind == algo.Swamped
	names := msg.Kind == algo.Reply || msg.Kind == algo.Deferred
	if from < 0 || !m.peers.Has(from) || nameless != (msg.Name == "") || msg.Mode > algo.Exclusive ||
		msg.Set&^m.peers != 0 || msg.Set != 0 && !names {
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
		return msg.Stamp.Node == m.self && (!current || l.asked.Has(from) && (l.try || msg.Kind != algo.Busy))
	case algo.Report:
		return msg.Mode.Valid()
	default:
		return nameless || msg.Kind == algo.Return
	}
}

// Check returns an error if the machine has broken one of its invariants.
func (m *Machine) Check() error {
	return errors.Join(m.names.Check(m.brokenLock), m.records.Check(m.brokenRecord), m.checkWhole())
}

func (m *Machine) checkWhole() error {
	if (m.silent|m.unknown|m.slow)&^m.peers != 0 {
		return errors.New("a member that is silent, named always or slow is no peer")
	}
	if m.tellsWitnesses() && m.names.Len() > 2*m.cache {
		return errors.New("the witnesses keep records of too many names")
	}
	for _, names := range m.unsent {
		if len(names) > 0 && !m.running.Has(algo.Short) {
			return errors.New("a return waits, and no timer runs")
		}
	}
	for i, l := range m.watching {
		if l.place != i+1 || !l.waits() || !m.running.Has(algo.Short) {
			return errors.New("a watch has no wait or no timer")
		}
	}
	return nil
}

// brokenLock says which invariant l breaks between two calls, if any.
func (m *Machine) brokenLock(l *lock, idle bool) string {
	switch {
	case idle != (l.claim == claim{}) || idle != (l.mode == algo.None):
		return "a name must be idle exactly if it has no claim"
	case idle && (l.permit == algo.None || !m.running.Has(algo.Sweep)):
		return "an idle name has no permission, or no sweep will give it back"
	case (l.replied|l.named)&^l.asked|l.asked&^l.told|l.told&^m.peers != 0:
		return "a peer has replied or is named but was not asked, or is due no return"
	case l.waits() && (l.asked == l.replied || l.permit != algo.None || l.stamp.Node != m.self):
		return "a claim waits with no request out, or with a permission"
	case l.waits() && !l.watched() && l.asked != m.peers && !m.quorum(l.replied|l.named):
		return "a wait depends on a peer that it does not need, and is not watched"
	}
	others := m.peers
	for _, theirs := range l.deferred {
		if !others.Has(theirs.stamp.Node) {
			return "a deferred request is from no peer, or is its second"
		}
		if !l.mode.Conflicts(theirs.mode) || !l.held && theirs.stamp.Before(l.stamp) {
			return "a request is deferred, and our claim does not come first"
		}
		others = others.Without(theirs.stamp.Node)
	}
	return ""
}

func (m *Machine) brokenRecord(r *record, _ bool) string {
	if all := r.readers | r.writers; all == 0 || all&^m.peers != 0 || r.readers&r.writers != 0 {
		return "a record is empty, is of no peer, or has one peer twice"
	}
	return ""
}
