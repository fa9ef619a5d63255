package locks

import "github.com/peerlock/peerlock/internal/algo"

// startTicks starts those of the timers that the algorithm has asked for which do not run already.
func (m *Machine) startTicks() {
	for t := range algo.Timer(algo.NumTimers) {
		if m.effects.Started.Has(t) && m.ticks[t] == nil {
			m.ticks[t] = m.timers.Start(m.now+t.Period(), func() {
				m.ticks[t] = nil
				m.algorithm.Tick(t)
				m.absorb()
			})
		}
	}
	m.effects.Started = 0
}

// stopTicks stops the timers of an algorithm whose view is over.
func (m *Machine) stopTicks() {
	for t, running := range m.ticks {
		m.timers.Stop(running)
		m.ticks[t] = nil
	}
}
