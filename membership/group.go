package membership

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A group is the view that this node has installed, with the peer behind each of its members.
type group struct {
	*env
	view  *wire.View
	self  int       // This node's index in the view.
	since wire.Time // When this node installed the view.

	onSeedList algo.Set // The members that are in the view's list of seeds.

	peers   []*peer  // Where each member is. It is nil for this node, and for a member that has sent nothing.
	heard   algo.Set // This node, and the members that answer its pings.
	lagging algo.Set // The members that are heard, and whose streams are late at present.
	seeds   algo.Set // The listed members, less those that have restarted with no Expect.
	consent algo.Set // The members that have agreed to be dropped.
	floors  []int64  // The highest floor that each member has been seen to have saved, whatever became of it since.
}

func newGroup(e *env, v *wire.View, incarnation uint64) *group {
	self := v.Index(incarnation)
	return &group{
		env: e, view: v, self: self, since: e.now, onSeedList: v.Listed(), seeds: v.Listed(),
		peers: make([]*peer, len(v.Members)), heard: algo.Set(0).With(self), floors: make([]int64, len(v.Members)),
	}
}

// locate finds each member's peer: the one at its address in the view, unless it answers only at another.
func (g *group) locate(table *peerTable) {
	g.heard, g.lagging = algo.Set(0).With(g.self), 0
	clear(g.peers)
	if !actsAsSeed(g.status) {
		g.seeds = g.seeds.Without(g.self)
	}
	for _, p := range table.all {
		if p.status == nil {
			continue
		}
		i := g.indexOf(p.status)
		if i < 0 || i == g.self {
			continue
		}
		if g.betterAddress(i, p) {
			g.peers[i] = p
		}
		if p.heard {
			g.heard = g.heard.With(i)
		}
		if p.heard && p.stream.lagging() {
			g.lagging = g.lagging.With(i)
		}
		if !actsAsSeed(p.status) {
			g.seeds = g.seeds.Without(i)
		}
		if p.status.Closing && g.installedBy(p.status) {
			g.consent = g.consent.With(i)
		}
	}
}

// betterAddress reports whether p is a better way to reach member i than the peer that was found before it.
func (g *group) betterAddress(i int, p *peer) bool {
	known := g.peers[i]
	switch {
	case known == nil:
		return true
	case known.heard != p.heard:
		return p.heard
	}
	return p.addr == g.view.Members[i].Addr
}

// indexOf returns the index of the member that has status s, or -1 if that node has no part in this view.
// A node that was admitted by two clusters at once installs the views of only one.
func (g *group) indexOf(s *wire.Status) int {
	if s.Phase != wire.Free && s.View.Cluster != g.view.Cluster {
		return -1
	}
	return g.view.Index(s.Incarnation)
}

// installedBy reports whether s comes from a node that has installed this view.
func (g *group) installedBy(s *wire.Status) bool {
	return s.Phase == wire.Joined && s.View == g.view.ViewID
}

// sender returns the index of the member that sent a message with status s within this view, or -1.
func (g *group) sender(p *peer, s *wire.Status) int {
	if i := g.view.Index(s.Incarnation); i >= 0 && g.installedBy(s) && g.peers[i] == p {
		return i
	}
	return -1
}

// statusOf returns what member i says of itself, or nil if it is not heard.
func (g *group) statusOf(i int) *wire.Status {
	switch {
	case i == g.self:
		return g.status
	case g.heard.Has(i):
		return g.peers[i].status
	}
	return nil
}

// those returns the members that are heard, have installed this view, and have a status that matches.
func (g *group) those(match func(*wire.Status) bool) algo.Set {
	var members algo.Set
	for i := range g.heard.All() {
		if s := g.statusOf(i); g.installedBy(s) && match(s) {
			members = members.With(i)
		}
	}
	return members
}

// halfOfList reports whether the members include half of the list of seeds. With no list, any do.
func (g *group) halfOfList(members algo.Set) bool {
	return g.view.Seeds.Renews((members & g.onSeedList).Len())
}

// canRenew reports whether the members are enough to renew a lease.
func (g *group) canRenew(members algo.Set) bool {
	return g.view.Quorum(members) && g.halfOfList(members&g.seeds)
}

// moved reports whether the view has another address for this node. Lock messages go to that address.
func (g *group) moved() bool { return g.view.Members[g.self].Addr != g.cfg.Addr }

// unwilling returns the members that a proposal drops without their consent.
func (g *group) unwilling(p *wire.Proposal) algo.Set { return leavers(g.view, p.View) &^ p.Consent }

// leavers returns the members of old that next does not list.
func leavers(old, next *wire.View) algo.Set {
	var gone algo.Set
	for i, member := range old.Members {
		if next.Index(member.Incarnation) < 0 {
			gone = gone.With(i)
		}
	}
	return gone
}
