package tokenring

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
)

// tellSigners starts or cancels the recall of the signatures that keep our writer out (T7).
func (m *Machine) tellSigners(l *lock, kind algo.Kind) {
	for signer := range l.signers.All() {
		m.out.Send(signer, algo.Message{Kind: kind, Name: l.slot.Name, Try: l.try, Stamp: l.stamp})
	}
}

// onRecall gives up our signature as soon as we do not read.
func (m *Machine) onRecall(l *lock, msg algo.Message) {
	switch {
	case l.step != holding || l.mode != algo.Shared:
		m.unsign(l, msg.Stamp)
	case msg.Try:
		m.marks.Hit("ring: a reader refuses the recall of a try")
		m.out.Send(msg.Stamp.Node, algo.Message{Kind: algo.Busy, Name: msg.Name, Stamp: msg.Stamp})
	case l.recalled.Before(msg.Stamp):
		// Only the token's owner recalls, so of two recalls the older has been cancelled, even if it
		// arrives last.
		l.recalled = msg.Stamp
	}
}

// onCancel lets us read on, because the writer has stopped waiting.
func (m *Machine) onCancel(l *lock, msg algo.Message) {
	if l.recalled == msg.Stamp {
		m.marks.Hit("ring: a deferred recall is cancelled")
		l.recalled = lamport.Stamp{}
	}
}

func (m *Machine) unsign(l *lock, recall lamport.Stamp) {
	l.signed, l.recalled = false, lamport.Stamp{}
	m.out.Send(recall.Node, algo.Message{Kind: algo.Unsign, Name: l.slot.Name, Stamp: recall})
}

// onUnsign strikes out a signature. The answer to an earlier recall does not count: the token may have
// been away since, and been signed again.
func (m *Machine) onUnsign(l *lock, from int, msg algo.Message) {
	if l.step == recalling && l.stamp == msg.Stamp {
		l.signers = l.signers.Without(from)
	}
}
