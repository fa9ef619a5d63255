package membership

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// closing is rule V3: leaving the cluster so that nobody has to wait for a lease to run out.
//
// A listed seed first retires: it stays for as long as another is about to take its place. Then the node ends its
// lease and consents to being dropped, and last it makes sure that the next view knows of itself.
type closing struct {
	*env
	peers *peerTable

	stage   closingStage
	since   wire.Time // When the stage began.
	limit   wire.Time // When the node stops, even if it has not been dropped.
	dropped bool      // A view without this node has been chosen.
}

type closingStage uint8

const (
	open closingStage = iota
	retiring
	consenting
	closed
)

func (c *closing) begin() {
	if c.stage == open {
		c.stage, c.since, c.dirty = retiring, c.now, true
	}
}

// retire reports whether the node has just finished retiring, and must now end its lease. The limit leaves time to
// drop a member that has just crashed, in case this node's vote is needed for that.
func (c *closing) retire(m *member) bool {
	if c.stage != retiring || m != nil && m.lease.unexpired() && c.awaitsSuccessor(m.group) {
		return false
	}
	c.stage, c.since, c.limit = consenting, c.now, c.now+c.timing.lease()+c.timing.suspicionTimeout()
	return true
}

// awaitsSuccessor is the closing seed's part of rule S5. It stays while a spare seed is there, or is being admitted.
// If the others could not renew their leases without it, it also allows a moment for such a seed to appear.
func (c *closing) awaitsSuccessor(g *group) bool {
	if !g.onSeedList.Has(g.self) || c.await(c.since+max(c.timing.lease()/2, time.Second)) {
		return false
	}
	needed := !g.halfOfList(g.seeds & g.heard.Without(g.self) &^ g.consent)
	successor := c.peers.findHeard(func(s *wire.Status) bool {
		joining := wantsToJoin(s) || g.indexOf(s) >= 0 && !g.installedBy(s)
		if g.view.Seeds.Has(s.Name) {
			return needed && joining
		}
		return canBeListed(s) && (joining || g.indexOf(s) >= 0)
	})
	if successor != nil {
		c.cfg.Marks.Hit("membership: a closing seed waited for its successor")
		return true
	}
	return needed && g.view.Seeds.Expect > 1 && !c.await(c.since+max(c.timing.shortWait(), searchPeriod))
}

// review decides whether the node may stop. The member is nil if the node is in no view.
func (c *closing) review(m *member) {
	var done bool
	switch {
	case c.stage != consenting:
	case c.await(c.limit):
		c.cfg.Marks.Hit("membership: closed without being dropped")
		done = true
	case m != nil:
		hopeless := m.detector.stranded && c.await(m.detector.lastWell+c.timing.suspicionTimeout())
		done = hopeless || m.consent == m.view.Everyone()
	default:
		done = !c.dropped || c.newest.Quorum(c.informed())
	}
	if done {
		c.stage = closed
	}
}

// informed returns the members of the newest view that no longer need to be told of it.
func (c *closing) informed() algo.Set {
	var members algo.Set
	for i, member := range c.newest.Members {
		if p := c.peers.byAddr[member.Addr]; p != nil && p.status != nil && !p.lacks(c.newest) {
			members = members.With(i)
		}
	}
	return members
}
