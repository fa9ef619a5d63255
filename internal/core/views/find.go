package views

import (
	"slices"

	"github.com/peerlock/peerlock/internal/wire"
)

// findHeard returns the first peer that is heard and whose status matches, or nil.
func (m *Machine) findHeard(match func(*wire.Status) bool) *peer {
	return m.findPeer(func(p *peer) bool { return p.heard && match(p.status) })
}

// leasedPeer returns a peer that has a lease, in any cluster, or nil.
func (m *Machine) leasedPeer() *peer {
	return m.findHeard(func(s *wire.Status) bool { return s.Leased })
}

// runningPeer is leasedPeer, but takes the word of one that writes without answering.
func (m *Machine) runningPeer() *peer {
	return m.findPeer(func(p *peer) bool {
		return (p.heard || m.lately(p.wrote)) && p.status != nil && p.status.Leased && !p.declined()
	})
}

// refusingSeed returns a Join address that answers but will not talk to this node, or nil.
func (m *Machine) refusingSeed() *peer {
	return m.findPeer(func(p *peer) bool {
		return p.seed && !p.heard && p.fault != nil && p.fault.Kind == wire.Refused && m.now < p.faulted+faultLasts
	})
}

// declined reports whether the latest attempt to connect got an answer, though not one of this cluster's.
func (p *peer) declined() bool {
	return p.fault != nil && (p.fault.Vacant || p.fault.Kind != wire.Unreachable)
}

// awaitsDisk reports whether a peer is a member of the newest view that anybody knows, and last said that it
// lacks only a disk to go on.
func (m *Machine) awaitsDisk(p *peer) bool {
	newer := func(s *wire.Status) bool { return s.Past.Base > p.seat }
	return p.seat != 0 && p.ailed > p.answered && !newer(m.said) && m.findHeard(newer) == nil
}

// silent is F2. It reports an address behind which a cluster may only have paused: a seed, or that of a
// node which was last known to be in a cluster and has not turned up elsewhere.
func (m *Machine) silent(p *peer) bool {
	if p.heard || p.alias || p.declined() || m.now >= m.doubtEnds(p) {
		return false
	}
	if m.cfg.Roster { // F5: whoever is not listed is dead.
		return p.seed
	}
	return p.seed || p.alive || m.awaitsDisk(p) || p.status != nil && p.status.Phase != wire.Free && !m.hearsOf(p.status.Name)
}

func (m *Machine) silentPeer() *peer { return m.findPeer(m.silent) }

func (m *Machine) doubtEnds(p *peer) wire.Time {
	since := max(m.started, p.sought, p.answered, p.absent)
	if m.awaitsDisk(p) {
		since = max(since, p.ailed)
	}
	return since + m.timing().benefit()
}

func (m *Machine) hearsOf(name string) bool {
	return m.findHeard(func(s *wire.Status) bool { return s.Name == name }) != nil
}

// stirs reports whether a peer that is not heard is alive all the same: it writes, or takes connections.
func (m *Machine) stirs(p *peer) bool {
	return !p.heard && !p.alias && (p.met > p.answered && p.fault == nil || p.wrote > p.answered && m.lately(p.wrote))
}

// lately reports whether t is so recent that a peer which has been silent since is not yet missed.
func (m *Machine) lately(t wire.Time) bool { return m.now < t+m.timing().silence() }

// findPeer returns the first peer that matches, or nil.
func (m *Machine) findPeer(match func(*peer) bool) *peer {
	if i := slices.IndexFunc(m.peers.all, match); i >= 0 {
		return m.peers.all[i]
	}
	return nil
}
