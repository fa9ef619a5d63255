package membership

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A detector is one member's failure detector. It works out which members all hear each other, who leads them,
// and who should be dropped. Safety never rests on its opinion.
type detector struct {
	group     *group
	hearing   []hearing
	links     []algo.Set  // For each member: itself, and the members that it hears and is heard by.
	suspected []stopwatch // For each member: since when it has been a suspect.

	stranded bool      // Rule L6: the members around this node that all hear each other are too few to go on.
	lastWell wire.Time // When this node was last not stranded.
	leader   int       // The member whose accusations this node heeds.
	core     algo.Set  // The largest set around this node whose members all hear each other. It is empty if the node is stranded.
	suspects algo.Set  // The members outside the largest set that all hear each other.
	accused  algo.Set  // The suspects that have been so for long enough to be dropped.
}

// A hearing caches the members that a status lists as heard. To work that out for every member at every
// review would take cubic time.
type hearing struct {
	status  *wire.Status
	members algo.Set
}

func newDetector(g *group) detector {
	size := len(g.view.Members)
	return detector{
		group: g, leader: g.self, lastWell: g.since,
		hearing: make([]hearing, size), links: make([]algo.Set, size), suspected: make([]stopwatch, size),
	}
}

// review is rule V2. The stalled members count as not heard. While this node has a lease, a quorum can go on without
// half of the seeds, so that it can admit a seed that has restarted.
func (d *detector) review(stalled algo.Set, leased bool) {
	g := d.group
	d.mapLinks(stalled)
	core := largestClique(d.links, d.links[g.self], g.canRenew)
	if core == 0 && leased {
		core = largestClique(d.links, d.links[g.self], g.view.Quorum)
	}
	d.core = core
	d.stranded, d.suspects, d.accused = core == 0, 0, 0
	if !d.stranded {
		d.suspects, d.lastWell = g.view.Everyone()&^core, g.now
	}
	for i, p := range g.peers {
		suspect := d.suspects.Has(i)
		gossipAgrees := suspect && p != nil && p.buried && !g.heard.Has(i)
		if d.suspected[i].held(&g.schedule, suspect, g.timing.suspicionTimeout()) || gossipAgrees {
			d.accused = d.accused.With(i)
		}
	}
	d.leader = d.elect()
}

func (d *detector) mapLinks(stalled algo.Set) {
	g := d.group
	clear(d.links)
	d.links[g.self] = g.heard &^ stalled
	for i := range g.heard.Without(g.self).All() {
		if h, status := &d.hearing[i], g.peers[i].status; h.status != status {
			*h = hearing{status, membersAmong(g.view, status.Hears)}
		}
		d.links[i] = d.hearing[i].members.With(i)
	}
	for i := range d.links {
		for j := range d.links[i].All() {
			if !d.links[j].Has(i) {
				d.links[i] = d.links[i].Without(j)
			}
		}
	}
}

func membersAmong(v *wire.View, incarnations []uint64) algo.Set {
	var members algo.Set
	for _, incarnation := range incarnations {
		if i := v.Index(incarnation); i >= 0 {
			members = members.With(i)
		}
	}
	return members
}

// elect returns the oldest linked member that is not stranded, and if possible not closing. The oldest of all such
// members leads its whole quorum, so the accusations of a rival leader come to nothing.
func (d *detector) elect() int {
	g := d.group
	var able algo.Set
	for i := range d.links[g.self].All() {
		stranded := d.stranded
		if i != g.self {
			status := g.peers[i].status
			stranded = status.Stranded && g.installedBy(status)
		}
		if !stranded {
			able = able.With(i)
		}
	}
	switch staying := able &^ g.consent; {
	case staying != 0:
		return staying.First()
	case able != 0:
		return able.First()
	}
	return g.self
}

func (d *detector) leads() bool { return d.leader == d.group.self && !d.stranded }

// largestClique returns the largest subset of among whose members are all linked and are enough, or the empty set.
// It prefers older members. The search is cut short on a network that is too broken to be worth the time.
func largestClique(links []algo.Set, among algo.Set, enough func(algo.Set) bool) algo.Set {
	search := cliqueSearch{links: links, budget: 4096}
	search.within(among, enough)
	return search.best
}

type cliqueSearch struct {
	links  []algo.Set
	best   algo.Set
	budget int
}

func (c *cliqueSearch) within(among algo.Set, enough func(algo.Set) bool) {
	if c.budget--; c.budget < 0 || among.Len() <= c.best.Len() || !enough(among) {
		return
	}
	for i := range among.All() {
		if among&^c.links[i] != 0 {
			c.within(among&c.links[i], enough)
			c.within(among.Without(i), enough)
			return
		}
	}
	c.best = among
}
