package tokenring

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
)

// seek starts the search round the ring. A try sends a probe; for any other claim, settle asks.
func (m *Machine) seek(l *lock) {
	l.step = seeking
	if l.try {
		m.out.Send(m.next, algo.Message{Kind: algo.Probe, Name: l.slot.Name, Mode: l.mode, Stamp: l.stamp})
	} else {
		m.keepQuiet(l)
	}
}

// onProbe refuses a try, sends it the token, or lets it search on (T6). A probe travels the same way as
// the token, so it can miss only one that jumps.
func (m *Machine) onProbe(l *lock, probe algo.Message) {
	trier := probe.Stamp.Node
	switch {
	case l.unmade:
		m.marks.Hit("ring: a probe waits for the reports")
		l.probes = slices.DeleteFunc(l.probes, func(old algo.Message) bool { return old.Stamp.Node == trier })
		l.probes = append(l.probes, probe)
	case trier == m.self:
		if l.step == seeking && l.stamp == probe.Stamp {
			m.marks.Hit("ring: a probe goes round again")
			m.out.Send(m.next, probe)
		}
	case l.mode.Conflicts(probe.Mode) && (l.step >= recalling || l.stamp.Before(probe.Stamp)):
		m.out.Send(trier, algo.Message{Kind: algo.Busy, Name: probe.Name, Stamp: probe.Stamp})
	case l.spare():
		m.jump(l, trier)
	default:
		m.out.Send(m.next, probe)
	}
}

// resumeProbes lets the tries that waited at the home search on, once there is a token to find.
func (m *Machine) resumeProbes(l *lock) {
	if !l.unmade {
		for _, probe := range l.probes {
			m.onProbe(l, probe)
		}
		l.probes = nil
	}
}

// onBusy ends a try whose probe or recall has met a claim that comes first.
func (m *Machine) onBusy(l *lock, msg algo.Message) {
	if l.try && l.step != holding && l.stamp == msg.Stamp {
		l.claim = claim{}
		m.out.Refused = append(m.out.Refused, msg.Name)
	}
}
