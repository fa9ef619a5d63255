package views

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// closing is V3: leaving the cluster so that nobody has to wait for a lease to run out.
type closing struct {
	asked    bool // It is to begin, once it is out of its silence (F3): a guest may count on its previous life.
	begun    bool
	deadline wire.Time
	farewell bool // The node has been dropped, and makes sure that the next view knows of itself.
	done     bool
}

// Leave ends the lease at once and consents to being dropped. Step.Left follows within a lease and a
// quarter, which leaves time to drop a member that has just crashed, should this node's vote be needed.
func (m *Machine) Leave(now wire.Time) {
	m.now, m.stale, m.closing.asked = now, true, true
}

func (m *Machine) beginClosing() {
	if c, t := &m.closing, m.timing(); c.asked && !c.begun && m.silence == 0 {
		c.begun, c.deadline = true, m.now+t.lease()+t.patience()
		m.recovery = recovery{}
		m.endLease()
		m.beat.last = longAgo
	}
}

func (m *Machine) reviewClosing() {
	c := &m.closing
	switch {
	case !c.begun || c.done:
	case m.await(c.deadline):
		m.cfg.Marks.Hit("views: closed without being dropped")
		c.done = true
	case m.joined():
		hopeless := m.seat.stranded && m.await(max(m.seat.since, m.seat.whole)+m.timing().patience())
		c.done = hopeless || m.seat.consent == m.state.View.Everyone()
	default:
		c.done = !c.farewell || m.state.View.Quorum(m.informed())
	}
}

// informed returns the members of the newest view that have installed it, or gone beyond it.
func (m *Machine) informed() algo.Set {
	v := m.state.View
	var set algo.Set
	for i, member := range v.Members {
		p := m.peers.byAddr[member.Addr]
		if p == nil || p.status == nil {
			continue
		}
		if s := p.status; s.Past.Base >= v.Base {
			set = set.With(i)
		}
	}
	return set
}
