package tokenring

import (
	"fmt"

	"github.com/peerlock/peerlock/internal/algo"
)

// Receive handles a message from another member. An invalid message causes an error, and changes nothing.
func (m *Machine) Receive(from int, msg algo.Message) error {
	switch {
	case !m.wellFormed(from, msg) || !m.expected(from, msg):
		return fmt.Errorf("tokenring: invalid %v from member %d: mode %d, stamp %v, signers %b, name %q",
			msg.Kind, from, msg.Mode, msg.Stamp, msg.Set, msg.Name)
	case msg.Kind == algo.Ready:
		m.onReady(from)
	case msg.Kind == algo.Jump && msg.Stamp.Node != m.self:
		m.forwardJump(msg)
	default:
		l := m.open(msg.Name)
		m.handle(l, from, msg)
		m.settle(l)
	}
	return nil
}

func (m *Machine) handle(l *lock, from int, msg algo.Message) {
	switch msg.Kind {
	case algo.Want:
		l.owed, l.owedUnneeded = true, msg.Try
	case algo.Unwant, algo.Rewant: // Ignore one that is about a Want which the token has since ended.
		if l.owed && l.owedAt == msg.Stamp.Time {
			l.owedUnneeded = msg.Kind == algo.Unwant
		}
	case algo.Pass, algo.Jump:
		m.onToken(l, from, msg)
	case algo.Fetch:
		m.onFetch(l, from, msg)
	case algo.Refer:
		m.onFetch(l, msg.Stamp.Node, msg)
	case algo.Here:
		m.noteBorrower(l, from)
	case algo.Out:
		if l.step == fetching {
			m.seek(l)
		}
	case algo.Probe:
		m.onProbe(l, msg)
	case algo.Busy:
		m.onBusy(l, msg)
	case algo.Recall:
		m.onRecall(l, msg)
	case algo.Cancel:
		m.onCancel(l, msg)
	case algo.Unsign:
		m.onUnsign(l, from, msg)
	case algo.Holds:
		m.onHolds(l, from, msg.Mode)
	}
}

// wellFormed reports whether every field is in range.
func (m *Machine) wellFormed(from int, msg algo.Message) bool {
	n := len(m.members)
	isMember := func(i int) bool { return i >= 0 && i < n }
	indexesOK := isMember(from) && from != m.self && isMember(msg.Stamp.Node)
	nameOK := (msg.Name == "") == (msg.Kind == algo.Ready)
	return indexesOK && nameOK && msg.Mode <= algo.Exclusive && msg.Set&^algo.Everyone(n) == 0
}

// expected reports whether a correct member at index from could have sent this message to us.
func (m *Machine) expected(from int, msg algo.Message) bool {
	switch msg.Kind {
	case algo.Want, algo.Unwant, algo.Rewant:
		return from == m.next
	case algo.Pass:
		return from == m.prev && !m.hasToken(msg.Name)
	case algo.Jump:
		return !m.hasToken(msg.Name)
	case algo.Fetch:
		return m.homeOf(msg.Name) == m.self && (!msg.Try || msg.Stamp.Node == from)
	case algo.Refer:
		return m.homeOf(msg.Name) == from && msg.Stamp.Node != m.self
	case algo.Here:
		return m.homeOf(msg.Name) == m.self
	case algo.Out:
		return true // The home may have referred the fetch to any member.
	case algo.Probe:
		return from == m.prev && msg.Mode.Valid()
	case algo.Recall, algo.Cancel:
		return msg.Stamp.Node == from && msg.Stamp.Time != 0
	case algo.Busy, algo.Unsign:
		return msg.Stamp.Node == m.self
	case algo.Holds:
		return m.unreported.Has(from) && m.homeOf(msg.Name) == m.self && msg.Mode.Valid()
	case algo.Ready:
		return (m.unreported | m.fresh).Has(from)
	default:
		return false
	}
}

func (m *Machine) hasToken(name string) bool {
	if l := m.names.Find(name); l != nil {
		return l.token
	}
	return m.unreported == 0 && m.homeOf(name) == m.self
}
