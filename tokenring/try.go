package tokenring

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
)

// seek starts to look for the token on the ring. A try sends a probe. For any other claim, settle sends a Want.
func (m *Machine) seek(l *lock) {
	l.step = seeking
	if l.try {
		m.out.Send(m.next, algo.Message{Kind: algo.Probe, Name: l.slot.Name, Mode: l.mode, Stamp: l.stamp})
	} else {
		m.delayRewant(l)
	}
}

// onProbe refuses the try, sends it the token, or forwards the probe (rule T6). A probe travels in the same direction
// as the token, so it can miss only a token that jumps.
func (m *Machine) onProbe(l *lock, probe algo.Message) {
	requester := probe.Stamp.Node
	switch {
	case l.awaitingReports:
		m.marks.Hit("ring: a probe waits for the reports")
		l.probes = slices.DeleteFunc(l.probes, func(old algo.Message) bool { return old.Stamp.Node == requester })
		l.probes = append(l.probes, probe)
	case requester == m.self:
		if l.step == seeking && l.stamp == probe.Stamp {
			m.marks.Hit("ring: a probe goes round again")
			m.out.Send(m.next, probe)
		}
	case l.mode.Conflicts(probe.Mode) && (l.step >= recalling || l.stamp.Before(probe.Stamp)):
		m.out.Send(requester, algo.Message{Kind: algo.Busy, Name: probe.Name, Stamp: probe.Stamp})
	case l.spare():
		m.jump(l, requester)
	default:
		m.out.Send(m.next, probe)
	}
}

// resumeProbes handles the probes that waited at the home, once the token exists.
func (m *Machine) resumeProbes(l *lock) {
	if !l.awaitingReports {
		for _, probe := range l.probes {
			m.onProbe(l, probe)
		}
		l.probes = nil
	}
}

// onBusy fails a try whose probe or Recall has met a claim that comes first.
func (m *Machine) onBusy(l *lock, msg algo.Message) {
	if l.try && l.step != holding && l.stamp == msg.Stamp {
		l.claim = claim{}
		m.out.Refused = append(m.out.Refused, msg.Name)
	}
}
