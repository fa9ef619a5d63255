package sim

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A viewChecker watches what exclusion and fencing rest on: views agree, a lease means a place in the newest view,
// only one cluster has leases, and bases rise. It sees faults that would show in a hold only by bad luck.
type viewChecker struct {
	all    map[wire.ViewID]*wire.View
	newest map[uint64]*wire.View // By cluster.
	inUse  *wire.View            // The newest in which anyone has had a lease.
	realms map[uint64]*wire.View // The same, by realm.
	count  int
	owed   []debt

	assumptions assumptions
	rivals      map[uint64]bool // The clusters that were founded after an assumption was broken.
}

// A debt is the rest of a lease that its process has given up or died with, on which its guests may count.
type debt struct {
	view  *wire.View
	until time.Duration
}

func newViewChecker() viewChecker {
	return viewChecker{
		all: map[wire.ViewID]*wire.View{}, newest: map[uint64]*wire.View{},
		realms: map[uint64]*wire.View{}, rivals: map[uint64]bool{},
	}
}

// realm names the clusters among which the promises hold. A rival is alone in its realm: of it and the
// others, nothing is promised but that they merge.
func (c *viewChecker) realm(cluster uint64) uint64 {
	if c.rivals[cluster] {
		return cluster
	}
	return 0
}

// chosen is told of each view that a node installs or passes on.
func (c *viewChecker) chosen(n *node, v *wire.View) {
	w := n.w
	if known := c.all[v.ViewID]; known != nil {
		if known != v && !sameView(known, v) {
			w.fail("agreement", "%s has %s, but another has %s", n.name, describe(v), describe(known))
		}
		return
	}
	c.all[v.ViewID] = v
	c.count++
	if c.newest[v.Cluster] == nil {
		if excuse := c.assumptions.excuse(n.proc, v); excuse != "" {
			w.Marks.Hit("sim: a cluster was founded after an assumption was broken")
			w.logf(n, "founds a cluster that may be a rival: %s", excuse)
			c.rivals[v.Cluster] = true
		}
	}
	if last := c.newest[v.Cluster]; last != nil && last.Epoch > v.Epoch {
		return
	}
	c.newest[v.Cluster] = v
	for _, other := range w.nodes {
		if other.proc.leased() {
			c.checkListed(other.proc)
		}
	}
}

func sameView(a, b *wire.View) bool {
	settings := a.Base == b.Base && a.Lease == b.Lease && a.Algorithm == b.Algorithm
	return settings && slices.Equal(a.Members, b.Members) && slices.Equal(a.Seeds.Names, b.Seeds.Names)
}

// abandons is told of a member that ends, or leaves its view without closing.
func (c *viewChecker) abandons(p *process) {
	if p.leased() {
		c.owed = append(c.owed, debt{p.standing.View, p.when(p.standing.Until)})
	}
}

// published is told of each change of a process's standing.
func (c *viewChecker) published(p *process) {
	w, v := p.w, p.standing.View
	if !p.leased() {
		return
	}
	c.checkListed(p)
	for _, d := range c.owed {
		if w.now < d.until && d.view.Cluster != v.Cluster && c.realm(d.view.Cluster) == c.realm(v.Cluster) {
			w.fail("exclusion", "%s has a lease in %s, while guests of %s may count on theirs", p.name, describe(v), describe(d.view))
		}
	}
	realm := c.realm(v.Cluster)
	for _, n := range w.nodes {
		if !n.proc.leased() {
			continue
		}
		if other := n.proc.standing.View; other.Cluster != v.Cluster && c.realm(other.Cluster) == realm {
			w.fail("exclusion", "%s has a lease in %s, and %s in %s", p.name, describe(v), n.name, describe(other))
		}
	}
	if last := c.realms[realm]; last == nil || last.Cluster != v.Cluster || last.Epoch < v.Epoch {
		if last != nil && v.Base < last.Base+wire.FenceRange {
			w.fail("fencing", "the base of %s is %d, after %d in %s", describe(v), v.Base, last.Base, describe(last))
		}
		c.realms[realm], c.inUse = v, v
	}
}

func (c *viewChecker) checkListed(p *process) {
	s := p.standing
	if newest := c.newest[s.View.Cluster]; newest.Index(s.View.Members[s.Self].Incarnation) < 0 {
		p.w.fail("exclusion", "%s has a lease in %s, but %s was chosen", p.name, describe(s.View), describe(newest))
	}
}
