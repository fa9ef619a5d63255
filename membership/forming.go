package membership

import (
	"github.com/peerlock/peerlock/internal/wire"
)

// forming decides whether the nodes that this node hears may found a cluster. They may by their list of seeds
// (rule S2), by a roster (rule S9), or by an operator's word (rule S6).
type forming struct {
	*env
	peers    *peerTable
	roster   *roster // It is nil unless the node has one.
	recovery *recovery

	join    []wire.JoinEntry
	looking bool // Some lookup of Join has yet to give its first answer.

	leaseSeen wire.Time // When this node last had a lease or heard of one.
}

// gaveUp reports whether RecoverAfter has passed with no sign of a working cluster.
func (f *forming) gaveUp() bool {
	return f.cfg.RecoverAfter != 0 && f.await(f.leaseSeen+f.cfg.RecoverAfter)
}

// willingCensus counts the nodes that would vote now.
func (f *forming) willingCensus() census {
	return takeCensus(f.peers, func(p *peer) bool { return p.status.Willing && f.mayTakePart(p) })
}

// possibleCensus counts the nodes that could vote, once they have left their views and waited.
func (f *forming) possibleCensus() census {
	return takeCensus(f.peers, func(p *peer) bool { return couldFound(p.status) })
}

func couldFound(s *wire.Status) bool { return takesPart(s) && s.Disk != wire.CannotSave }

// mayTakePart reports whether this node's roster, if it goes by one, lists a peer.
func (f *forming) mayTakePart(p *peer) bool {
	return f.roster == nil || f.recovery.begun || p.source&fromRoster != 0
}

// obstacle returns a peer that keeps this node from founding any cluster, or nil.
func (f *forming) obstacle() *peer {
	if p := f.peers.leased(); p != nil {
		return p
	}
	if f.recovery.underWay() {
		return nil
	}
	return f.peers.ofOtherVersion()
}

// allows reports whether this node may propose a cluster of the founders in a census, and with which list of seeds.
func (f *forming) allows(c *census) (wire.SeedList, bool) {
	switch {
	case f.recovery.begun:
		waiting := f.peers.findHeard(func(s *wire.Status) bool { return couldFound(s) && !c.has(s.Name) })
		return c.survivors(), f.recovery.committed() && waiting == nil
	case f.roster != nil:
		return wire.SeedList{}, f.roster.allows(c)
	case f.cfg.Expect > 0:
		c.omitUnlinked()
		return f.bySeeds(c)
	}
	return wire.SeedList{}, false
}

// bySeeds is rule S2. Founders with a new list must also outnumber the other hosts of Join, where more
// seeds than Expect may be running.
func (f *forming) bySeeds(c *census) (wire.SeedList, bool) {
	if l, ok := c.byList(); ok {
		return l, true
	}
	l, ok := c.newList()
	if !ok || f.looking || f.peers.refusing() != nil {
		return l, false
	}
	if _, absent := f.peers.absentHosts(f.join, c); absent >= f.peers.presentHosts(c) {
		f.cfg.Marks.Hit("membership: founders did not outnumber the other hosts of Join")
		return l, false
	}
	return l, true
}

// ahead returns how many founders get the chance to propose before this node does. Those that lead a recovery come
// first, and then seeds, each in the order of their names. Of two nodes with one name, chance decides.
func (f *forming) ahead(c *census) int {
	own := f.status
	count := len(c.names(func(s *wire.Status) bool {
		if recovers := s.Recovery != 0; recovers != (own.Recovery != 0) {
			return recovers
		}
		return (s.Recovery != 0 || isSeed(s)) && s.Name < own.Name
	}))
	if f.peers.findHeard(func(s *wire.Status) bool { return s.Name == own.Name && s.Boot > own.Boot }) != nil {
		count++
	}
	return count
}

// possible reports whether the nodes that this node hears could found a cluster, if they all left their views.
func (f *forming) possible() bool {
	if f.obstacle() != nil || !couldFound(f.status) {
		return false
	}
	if f.roster != nil && f.roster.anyComplete() {
		return true
	}
	c := f.possibleCensus()
	_, ok := f.bySeeds(&c)
	return ok && c.expect > 0
}
