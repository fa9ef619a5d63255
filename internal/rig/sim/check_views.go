package sim

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A viewChecker watches what exclusion and fencing rest on: views agree, a lease means a place in the
// newest view, and bases rise. It sees faults that would show in a hold only by bad luck.
type viewChecker struct {
	all    map[wire.ViewID]*wire.View
	newest map[uint64]*wire.View // By cluster.
	listed map[uint64]bool       // The incarnations that any accepted view has named.
	ballot map[uint64]*founding  // By cluster.
	inUse  *wire.View            // The newest in which anyone has had a lease.
	realms map[uint64]*wire.View // The same, by realm.
	count  int
	owed   []debt

	rivals   map[uint64]bool // The clusters that formed in a way which the promises assume does not happen.
	vouching bool            // The story keeps to the assumptions, so no cluster counts as such a rival.
	copied   bool            // Several processes run as one member, so that not even views agree.
}

// A debt is the rest of a dead process's lease, on which its guests may count.
type debt struct {
	view  *wire.View
	until time.Duration
}

// A founding is what the voters for a cluster knew.
type founding struct {
	voters   []string
	began    time.Duration
	recovery bool
	touch    algo.Set // The nodes that some voter was in touch with.
	base     int64
	names    []string // Remembered by the voters who remember the highest base.
}

func newViewChecker() viewChecker {
	return viewChecker{
		all: map[wire.ViewID]*wire.View{}, newest: map[uint64]*wire.View{},
		listed: map[uint64]bool{}, ballot: map[uint64]*founding{},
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

func (c *viewChecker) list(v *wire.View) {
	for _, member := range v.Members {
		c.listed[member.Incarnation] = true
	}
}

func (c *viewChecker) voted(n *node, cluster uint64) {
	if c.ballot[cluster] == nil {
		c.ballot[cluster] = &founding{began: n.w.now}
	}
	f := c.ballot[cluster]
	f.voters = append(f.voters, n.name)
	f.recovery = f.recovery || n.proc.recovering
	f.touch |= n.proc.inTouch(f.recovery)
	if v := n.saved.View; v != nil && v.Base >= f.base {
		if v.Base > f.base {
			f.base, f.names = v.Base, nil
		}
		f.names = append(f.names, n.remembers...)
	}
}

// chosen is told of each view that a node learns of.
func (c *viewChecker) chosen(n *node, v *wire.View) {
	w := n.w
	if c.copied {
		return
	}
	if known := c.all[v.ViewID]; known != nil {
		if !slices.Equal(known.Members, v.Members) || known.Base != v.Base || known.Lease != v.Lease || known.Algorithm != v.Algorithm {
			w.fail("agreement", "%s has %s, but another has %s", n.name, describe(v), describe(known))
		}
		return
	}
	c.all[v.ViewID] = v
	c.count++
	if c.newest[v.Cluster] == nil { // A founder whose disk fails may be past its first view.
		c.formed(n, v)
	}
	c.list(v)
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

// involves reports whether a node is a member of some cluster, or is founding one.
func (c *viewChecker) involves(n *node) bool {
	return n.saved != nil && (c.listed[n.saved.Incarnation] || n.saved.Phase == wire.Voted)
}

// meeting is how long founders have been together, at the least, when the first of them votes.
const meeting = 45 * time.Millisecond

// formed decides whether a new cluster is one that the promises assume away: that of nodes which
// remember no member but one another, or of a rash recovery, who met out of touch with a member of another.
func (c *viewChecker) formed(founder *node, v *wire.View) {
	w := founder.w
	f := c.ballot[v.Cluster]
	if f == nil { // It was proposed and installed in one step.
		f = &founding{began: w.now, recovery: founder.proc.recovering, touch: founder.proc.inTouch(founder.proc.recovering)}
	}
	names := slices.Concat(v.Names(), f.voters)
	var counted int
	var outsider bool
	longest := v.Lease
	remembered := meeting
	if w.hosting { // A member runs, for its guests, until its lease is over.
		remembered += w.lease
	}
	for _, n := range w.nodes {
		inside := slices.Contains(names, n.name)
		if inside && n.proc != nil {
			longest = max(longest, n.proc.lease)
		}
		if inside && n.config.Expect > 0 {
			counted++
		}
		outsider = outsider || !inside && !n.retired && !f.touch.Has(n.id) && (c.involves(n) || n.forgot != 0 && n.forgot > f.began-remembered)
	}
	allowed := counted >= w.expect && !slices.ContainsFunc(f.names, func(name string) bool { return !slices.Contains(names, name) })
	// Founders that were all given a shorter lease have no way to know of the longer one, on which guests count.
	hasty := slices.ContainsFunc(c.owed, func(d debt) bool { return w.now < d.until && d.view.Wait > longest })
	if hasty || outsider && !c.vouching && (allowed || f.recovery) {
		w.Marks.Hit("sim: a rival cluster formed, beyond what is assumed")
		w.logf(founder, "founds a cluster that the promises assume away")
		c.rivals[v.Cluster] = true
	}
}

// died is told of a process that ends.
func (c *viewChecker) died(p *process) {
	if p.w.hosting && p.guest == nil && p.leased() {
		c.owed = append(c.owed, debt{p.standing.View, p.when(p.standing.Until)})
	}
}

// published is told of each change of a process's standing.
func (c *viewChecker) published(p *process) {
	w, v := p.w, p.standing.View
	if !p.leased() || c.copied {
		return
	}
	c.checkListed(p)
	for _, d := range c.owed {
		if w.now < d.until && d.view.Cluster != v.Cluster && c.realm(d.view.Cluster) == c.realm(v.Cluster) {
			w.fail("exclusion", "%s has a lease in %s, while guests of %s count on theirs", p.name, describe(v), describe(d.view))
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
