package sim

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A viewChecker checks what exclusion and fencing depend on. Views must agree, a node with a lease must be in the
// newest view, only one cluster may have leases, and bases must rise. It finds faults that would seldom show in a hold.
type viewChecker struct {
	all           map[wire.ViewID]*wire.View
	newest        map[uint64]*wire.View // newest maps each cluster to its newest view.
	inUse         *wire.View            // inUse is the newest view in which any node has had a lease.
	inUseByDomain map[uint64]*wire.View // inUseByDomain is like inUse, for each domain.
	count         int
	abandoned     []abandonedLease

	assumptions assumptions
	rivals      map[uint64]bool // rivals has the clusters that were founded after an assumption was broken.
}

// An abandonedLease is the rest of a lease whose process has died or left its view. Its guests may still rely on it.
type abandonedLease struct {
	view  *wire.View
	until time.Duration
}

func newViewChecker() viewChecker {
	return viewChecker{
		all: map[wire.ViewID]*wire.View{}, newest: map[uint64]*wire.View{},
		inUseByDomain: map[uint64]*wire.View{}, rivals: map[uint64]bool{},
	}
}

// domain returns the id of the group of clusters among which the properties hold. A rival cluster is alone in its
// domain. All that is checked between it and the others is that they merge.
func (c *viewChecker) domain(cluster uint64) uint64 {
	if c.rivals[cluster] {
		return cluster
	}
	return 0
}

// chosen checks a view that a node installs or passes on.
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

// wasSpareFounder reports whether a node was a founder of a cluster other than that of v, and was not on its seed list.
func (c *viewChecker) wasSpareFounder(name string, v *wire.View) bool {
	for id, first := range c.all {
		if id.Epoch == 1 && id.Cluster != v.Cluster && slices.Contains(first.Names(), name) && !first.Seeds.Has(name) {
			return true
		}
	}
	return false
}

func sameView(a, b *wire.View) bool {
	settings := a.Base == b.Base && a.Lease == b.Lease && a.Algorithm == b.Algorithm
	return settings && slices.Equal(a.Members, b.Members) && slices.Equal(a.Seeds.Names, b.Seeds.Names)
}

// abandons records a member that ends, or that leaves its view without closing.
func (c *viewChecker) abandons(p *process) {
	if p.leased() {
		c.abandoned = append(c.abandoned, abandonedLease{p.standing.View, p.when(p.standing.Until)})
	}
}

// published checks a change of a process's standing.
func (c *viewChecker) published(p *process) {
	w, v := p.w, p.standing.View
	if !p.leased() {
		return
	}
	c.checkListed(p)
	for _, d := range c.abandoned {
		if w.now < d.until && d.view.Cluster != v.Cluster && c.domain(d.view.Cluster) == c.domain(v.Cluster) {
			w.fail("exclusion", "%s has a lease in %s, while guests of %s may count on theirs", p.name, describe(v), describe(d.view))
		}
	}
	domain := c.domain(v.Cluster)
	for _, n := range w.nodes {
		if !n.proc.leased() {
			continue
		}
		if other := n.proc.standing.View; other.Cluster != v.Cluster && c.domain(other.Cluster) == domain {
			w.fail("exclusion", "%s has a lease in %s, and %s in %s", p.name, describe(v), n.name, describe(other))
		}
	}
	if last := c.inUseByDomain[domain]; last == nil || last.Cluster != v.Cluster || last.Epoch < v.Epoch {
		if last != nil && v.Base < last.Base+wire.FenceRange {
			w.fail("fencing", "the base of %s is %d, after %d in %s", describe(v), v.Base, last.Base, describe(last))
		}
		c.inUseByDomain[domain], c.inUse = v, v
	}
}

func (c *viewChecker) checkListed(p *process) {
	s := p.standing
	if newest := c.newest[s.View.Cluster]; newest.Index(s.View.Members[s.Self].Incarnation) < 0 {
		p.w.fail("exclusion", "%s has a lease in %s, but %s was chosen", p.name, describe(s.View), describe(newest))
	}
}
