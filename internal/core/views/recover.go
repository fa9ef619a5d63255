package views

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// recovery is F4: forming again without the nodes that are gone for good. Its leader first waits in
// silence, which changes nothing and can be called off. Only then does anybody give up a vote.
type recovery struct {
	begun bool
	id    uint64    // Names the recovery, once this node has committed to it.
	ready wire.Time // When it may take its next step.
	ends  wire.Time // When it is given up, if nobody waits for it any more. Otherwise wire.Never.

	callers int       // Those who wait for it, RecoverAfter among them.
	shut    wire.Time // Since when this node has known of no lease.
}

// Recover gives up every node that this one cannot reach for dead, and forms a cluster of the rest.
// It refuses while a node within reach may be granting locks.
func (m *Machine) Recover(now wire.Time) error {
	m.now, m.stale = now, true
	m.think()
	return m.beginRecovery()
}

// CancelRecovery takes back one call of Recover. After the last, a recovery that has changed nothing
// yet is called off. One that has goes on for two more leases: halfway is the worst place to stop.
func (m *Machine) CancelRecovery(now wire.Time) {
	m.now, m.stale = now, true
	r := &m.recovery
	switch r.callers = max(r.callers-1, 0); {
	case r.callers > 0:
	case r.id == 0:
		m.cfg.Marks.Hit("views: a recovery was called off")
		r.begun = false
	default:
		r.ends = max(now, r.ready) + listening + m.timing().benefit()
	}
}

// objection returns the reason not to recover now, if there is one.
func (m *Machine) objection() error {
	if m.closing.begun {
		return errors.New("this node is closing; recover from another")
	}
	if m.leased() {
		return errors.New("this node has a lease, so the cluster is running and needs no recovery")
	}
	if p := m.leasedPeer(); p != nil {
		return fmt.Errorf("%q at %s has a lease, so the cluster is running; restore this node's links to its members", p.status.Name, p.addr)
	}
	if m.lost != "" {
		return errors.New(m.lost)
	}
	if m.unlisted() {
		return errors.New(m.whyUnlisted())
	}
	if p := m.refusingSeed(); p != nil {
		return fmt.Errorf("%s is alive and may be granting locks (%s); stop it or take it out of Join", p.addr, p.fault.Detail)
	}
	if p := m.findPeer(m.stirs); p != nil {
		return fmt.Errorf("%s %s, or else stop it", p.addr, m.whyUnheard(p))
	}
	return nil
}

func (m *Machine) beginRecovery() error {
	if err := m.objection(); err != nil {
		return err
	}
	r := &m.recovery
	if !r.begun {
		r.begun, r.ready = true, m.now+outlast(m.longestLease())
	}
	r.callers, r.ends, m.stale = r.callers+1, wire.Never, true
	return nil
}

// longestLease returns the longest that any node this one knows of may have.
func (m *Machine) longestLease() time.Duration {
	longest := m.cfg.Lease
	if m.state.View != nil {
		longest = max(longest, m.state.View.Wait)
	}
	for _, p := range m.peers.all {
		if p.heard {
			longest = max(longest, p.status.Lease)
		}
	}
	return longest
}

// reviewRecovery ends a recovery that is not needed, heeds another node's, and starts or advances its own.
func (m *Machine) reviewRecovery() {
	r := &m.recovery
	if m.leased() || m.leasedPeer() != nil {
		if r.begun {
			m.cfg.Marks.Hit("views: a recovery met a lease")
		}
		*r = recovery{shut: m.now}
		return
	}
	for _, p := range m.peers.all {
		if !p.heard || p.status.Recovery == 0 || p.status.Recovery == p.recovery {
			continue
		}
		// One that is listed here has only yet to learn that its recovery has succeeded.
		if p.recovery = p.status.Recovery; m.joined() && m.belongs(p.status) < 0 {
			m.cfg.Marks.Hit("views: heeded a recovery")
			m.leaveForRecovery(p.status.Name + " leads a recovery")
		}
	}
	m.recoverUnaided()
	switch {
	case !r.begun:
	case m.await(r.ends):
		*r = recovery{shut: m.now}
	case m.objection() != nil: // Whoever stirs may have a lease.
		r.ready = m.now + outlast(m.longestLease())
	case r.id == 0 && m.await(r.ready):
		m.commitRecovery()
	}
}

func (m *Machine) recoverUnaided() {
	r := &m.recovery
	if m.cfg.RecoverAfter == 0 || m.cfg.Expect == 0 || r.begun {
		return
	}
	// A cluster that has never run has lost nobody: it waits for Expect nodes.
	if m.state.Past.Base == 0 && m.findHeard(func(s *wire.Status) bool { return s.Past.Base != 0 }) == nil {
		r.shut = m.now
	} else if m.await(r.shut+m.cfg.RecoverAfter) && m.beginRecovery() == nil {
		m.cfg.Marks.Hit("views: recovered by itself")
	}
}

func (m *Machine) commitRecovery() {
	m.recovery.id, m.stale = m.randomID(), true
	m.event(wire.Trouble, "recovering: every node out of reach is given up for dead")
	if m.joined() {
		m.leaveForRecovery("it leads a recovery")
	}
	m.announce()
}

func (m *Machine) leaveForRecovery(why string) {
	m.bound = max(m.bound, slices.Max(m.seat.backed)+outlast(m.state.View.Wait))
	m.leaveView(why)
}
