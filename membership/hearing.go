package membership

import "github.com/peerlock/peerlock/internal/wire"

// maxPoorlyHeard limits the result of PoorlyHeard.
const maxPoorlyHeard = 8

// Hearings returns whom this node hears, and then whom each of those peers hears, as of the last Step.
func (m *Machine) Hearings() []wire.Hearing {
	hearings := []wire.Hearing{hearingOf(m.status)}
	for _, p := range m.peers.all {
		if p.heard && !p.alias {
			hearings = append(hearings, hearingOf(p.status))
		}
	}
	return hearings
}

// PoorlyHeard returns the hearings of some peers that this node hears and that other members may not: those that are
// outside its view, and those that hear fewer nodes than it does. It returns nil in a healthy cluster.
func (m *Machine) PoorlyHeard() (hearings []wire.Hearing) {
	for _, p := range m.peers.all {
		if !p.heard || p.alias || len(hearings) == maxPoorlyHeard {
			continue
		}
		if p.status.View != m.status.View || len(p.status.Hears) < len(m.status.Hears) {
			hearings = append(hearings, hearingOf(p.status))
		}
	}
	return hearings
}

func hearingOf(s *wire.Status) wire.Hearing { return wire.Hearing{Member: s.Member, Hears: s.Hears} }
