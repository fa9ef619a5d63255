package tokenring

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
)

// tellSigners sends a Recall or a Cancel to each reader whose signature blocks our writer (rule T7).
func (m *Machine) tellSigners(l *lock, kind algo.Kind) {
	for signer := range l.signers.All() {
		m.out.Send(signer, algo.Message{Kind: kind, Name: l.slot.Name, Try: l.try, Stamp: l.stamp})
	}
}

// onRecall gives up our signature at once if we are not reading. Otherwise it refuses a try, and defers any other
// Recall until the read ends.
func (m *Machine) onRecall(l *lock, msg algo.Message) {
	switch {
	case l.step != holding || l.mode != algo.Shared:
		m.unsign(l, msg.Stamp)
	case msg.Try:
		m.marks.Hit("ring: a reader refuses the recall of a try")
		m.out.Send(msg.Stamp.Node, algo.Message{Kind: algo.Busy, Name: msg.Name, Stamp: msg.Stamp})
	case l.recalled.Before(msg.Stamp):
		// Only the member that has the token recalls. So the older of two Recalls has been cancelled, even if it
		// arrives last.
		l.recalled = msg.Stamp
	}
}

// onCancel forgets a deferred Recall, because its writer has stopped waiting.
func (m *Machine) onCancel(l *lock, msg algo.Message) {
	if l.recalled == msg.Stamp {
		m.marks.Hit("ring: a deferred recall is cancelled")
		l.recalled = lamport.Stamp{}
	}
}

// unsign gives up our signature, and answers the Recall.
func (m *Machine) unsign(l *lock, recall lamport.Stamp) {
	l.signed, l.recalled = false, lamport.Stamp{}
	m.out.Send(recall.Node, algo.Message{Kind: algo.Unsign, Name: l.slot.Name, Stamp: recall})
}

// onUnsign removes a reader's signature. It ignores the answer to an earlier Recall, because the reader may have signed
// the token again since.
func (m *Machine) onUnsign(l *lock, from int, msg algo.Message) {
	if l.step == recalling && l.stamp == msg.Stamp {
		l.signers = l.signers.Without(from)
	}
}
