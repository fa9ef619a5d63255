package history

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// doubtfulLeases is for how many leases a message is usually undelivered, at most, before its receiver is dropped from the view.
const doubtfulLeases = 3

// A Change is a new view, with what is known about the end of the one before.
type Change struct {
	View *wire.View // View is nil if the node is in no view.
	Self int
	// Closed has the members that asked to be dropped, by their indices in the view just before View.
	Closed algo.Set
	// LeasedUntil is when the node's latest lease in its previous view ended or would have, or zero if that is not known.
	LeasedUntil wire.Time
	// Unacknowledged has the records that the node sent in its previous view, and that some member has not acknowledged.
	Unacknowledged []Key
}

// Install moves to a new view. It must come after the links have moved, and before the queries.Client does. Resume must
// follow that.
func (m *Machine) Install(c Change) {
	now := m.driver.Now()
	if m.view != nil {
		m.doubt(c)
	}
	if m.view, m.self = c.View, c.Self; c.View == nil {
		return
	}
	own := c.View.Members[c.Self].Incarnation
	switch {
	case own == m.own:
		m.recordChanges(c)
	case c.View.Epoch == 1:
		m.recordFounding()
	case m.last != nil && m.last.Cluster == c.View.Cluster:
		// The others know what became of their holds while this node was away, and the copier is about to ask them.
		m.log.remove(func(e *entry) bool { return e.Stage == Open })
	}
	if own != m.own {
		m.copier.reset()
	}
	m.presumeEnded(c)
	m.last, m.own = c.View, own
	m.log.trim(now)
}

// Resume sends what is due at the start of a view.
func (m *Machine) Resume() {
	m.sendUnsent()
	m.copier.resume()
}

// doubt marks as unsent the records that some member may have missed in the view that ends (H2). The node knows which of
// the records that it sent were acknowledged. It cannot know that of a member that has gone, so it takes that member's latest.
func (m *Machine) doubt(c Change) {
	for _, key := range c.Unacknowledged {
		if e := m.log.byKey[key]; e != nil {
			e.unsent = true
		}
	}
	since := min(m.driver.Now(), c.LeasedUntil) - doubtfulLeases*m.view.Lease
	for _, e := range m.log.entries {
		if ownerGone := c.View != nil && c.View.Index(e.Owner) < 0; ownerGone && e.received >= since {
			e.unsent = true
		}
	}
}

// follows reports whether the change leads straight from the last view, so that Closed applies to that view.
func (m *Machine) follows(c Change) bool {
	return m.last != nil && m.last.Cluster == c.View.Cluster && m.last.Epoch+1 == c.View.Epoch
}

// presumeEnded ends the holds of the members that are gone (H3). A member that closed had let its own holders finish.
func (m *Machine) presumeEnded(c Change) {
	for _, e := range m.log.entries {
		if e.Stage != Open || c.View.Index(e.Owner) >= 0 {
			continue
		}
		e.Stage, e.end = Presumed, m.driver.Now()
		switch {
		case e.Host != "":
			e.Reason = wire.HostLost
		case !m.follows(c) || m.last.Index(e.Owner) < 0 || !c.Closed.Has(m.last.Index(e.Owner)):
			e.Reason = wire.Dropped
		}
	}
}

// recordChanges notes who came and went. Each member does so by itself, so a change costs no message.
func (m *Machine) recordChanges(c Change) {
	for i, member := range m.last.Members {
		switch {
		case c.View.Index(member.Incarnation) >= 0:
		case !m.follows(c):
			m.recordMember(Leave, member, Presumed, "closed or was dropped")
		case c.Closed.Has(i):
			m.recordMember(Leave, member, Confirmed, "closed")
		default:
			m.recordMember(Leave, member, Reported, "dropped")
		}
	}
	for _, member := range c.View.Members {
		if m.last.Index(member.Incarnation) < 0 {
			m.recordMember(Join, member, Reported, "admitted")
		}
	}
}

func (m *Machine) recordFounding() {
	if m.last != nil {
		for _, member := range m.last.Members {
			m.recordMember(Leave, member, Presumed, "its cluster had stopped")
		}
	}
	for _, member := range m.view.Members {
		m.recordMember(Join, member, Confirmed, "formed the cluster")
	}
}

func (m *Machine) recordMember(t Type, member wire.Member, stage Stage, how string) {
	m.log.put(Record{Key: Key{Type: t, Node: member.Name, ID: member.Incarnation}, Stage: stage, Note: how}, m.driver.Now())
}
