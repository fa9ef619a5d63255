package membership

import (
	"errors"
	"fmt"

	"github.com/peerlock/peerlock/internal/wire"
)

// recovery is F4: forming again without the nodes that are gone for good.
type recovery struct {
	id    uint64    // Names the recovery that this node leads, or is zero.
	ready wire.Time // When every lease from before it has run out.
	shut  wire.Time // Since when this node has known of no lease.
}

// Recover gives up every node that this one cannot reach for dead, and forms a cluster of the rest.
// It refuses while a node within reach may be granting locks.
func (m *Machine) Recover(now wire.Time) error {
	m.now, m.stale = now, true
	m.think()
	return m.beginRecovery()
}

// CancelRecovery stops a recovery that has not yet proposed its cluster.
func (m *Machine) CancelRecovery(now wire.Time) {
	m.now, m.stale = now, true
	m.recovery = recovery{shut: now}
}

func (m *Machine) beginRecovery() error {
	if m.closing.begun {
		return errors.New("this node is closing; recover from another")
	}
	if m.leased() {
		return errors.New("this node has a lease, so the cluster is running and needs no recovery")
	}
	if p := m.leasedPeer(); p != nil {
		return fmt.Errorf("%q at %s has a lease, so the cluster is running; restore this node's links to its members", p.status.Name, p.addr)
	}
	if p := m.refusingSeed(); p != nil {
		return fmt.Errorf("%s is alive and may be granting locks (%s); stop it or take it out of Join", p.addr, p.fault.Detail)
	}
	if m.recovery.id != 0 {
		return nil
	}
	longest := m.cfg.Lease
	if m.state.View != nil {
		longest = max(longest, m.state.View.Wait)
	}
	for _, p := range m.peers.all {
		if p.heard {
			longest = max(longest, p.status.Lease)
		}
	}
	m.recovery.id, m.recovery.ready, m.stale = m.randomID(), m.now+outlast(longest), true
	m.event(wire.Trouble, "recovering: every node out of reach is given up for dead")
	if m.joined() {
		m.leaveView("it leads a recovery")
	}
	return nil
}

// reviewRecovery ends a recovery that is not needed, heeds another node's, or starts one that is due.
func (m *Machine) reviewRecovery() {
	if m.leased() || m.leasedPeer() != nil {
		if m.recovery.id != 0 {
			m.cfg.Marks.Hit("views: a recovery met a lease")
		}
		m.recovery = recovery{shut: m.now}
		return
	}
	for _, p := range m.peers.all {
		if !p.heard || p.status.Recovery == 0 || p.status.Recovery == p.recovery {
			continue
		}
		if p.recovery = p.status.Recovery; m.joined() {
			m.cfg.Marks.Hit("views: heeded a recovery")
			m.leaveView(p.status.Name + " leads a recovery")
		}
	}
	if m.cfg.RecoverAfter == 0 || m.cfg.Expect == 0 || m.recovery.id != 0 {
		return
	}
	// A cluster that has never run has lost nobody: it waits for Expect nodes.
	if m.state.Past.Base == 0 && m.findHeard(func(s *wire.Status) bool { return s.Past.Base != 0 }) == nil {
		m.recovery.shut = m.now
	} else if m.reached(m.recovery.shut+m.cfg.RecoverAfter) && m.beginRecovery() == nil {
		m.cfg.Marks.Hit("views: recovered by itself")
	}
}
