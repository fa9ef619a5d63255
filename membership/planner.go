package membership

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A planner works out the view that this node wants next, when it leads (rule V2).
type planner struct {
	group     *group
	detector  *detector
	admission *admission

	joined     wire.Time // When this node joined the cluster.
	leaseSince wire.Time // Since when this node has seen no other lease than the view's.

	scratch []*wire.Status // Memory for plan, which runs at every review.
}

// plan returns the next view, or nil if this one will do. Its Base and Reserved are for withFences to complete.
// Only a node with a lease admits nodes (rule S4) or changes the list of seeds (rule S5).
func (p *planner) plan(leased, wanted bool) *wire.Proposal {
	g, v := p.group, p.group.view
	stay := v.Everyone() &^ p.detector.accused &^ g.consent
	if stay == 0 {
		return nil // Rule V3: the last members just stop.
	}
	statuses := p.scratch[:0] // An entry is nil if its member is not heard.
	for i := range stay.All() {
		statuses = append(statuses, g.statusOf(i))
	}
	seeds, healthy := v.Seeds, leased && p.detector.suspects&^g.consent == 0 && stay&^g.heard == 0
	if healthy && p.listIsSaved() {
		seeds = seedEditor{seeds, statuses}.next()
	}
	var newcomers []*wire.Status
	if healthy && g.consent == 0 { // Drops go first.
		newcomers = p.admission.newcomers(g)
		statuses = append(statuses, newcomers...)
	}
	p.scratch = statuses
	algorithm, lease, wait := p.settings(statuses)

	sameMembers := stay == v.Everyone() && newcomers == nil && seeds.Same(v.Seeds)
	sameSettings := algorithm == v.Algorithm && lease == v.Lease && wait == v.Wait
	wanted = wanted || g.those(func(s *wire.Status) bool { return s.WantsView })&stay != 0
	if sameMembers && sameSettings && !wanted {
		if !healthy || !clockRanAhead(g, g.since-p.joined) {
			return nil
		}
		g.cfg.Marks.Hit("membership: a view to catch up with the clock")
	}
	next := &wire.View{
		ViewID:  wire.ViewID{Cluster: v.Cluster, Epoch: v.Epoch + 1},
		Members: p.members(stay, newcomers), Algorithm: algorithm, Lease: lease, Wait: wait, Seeds: seeds,
	}
	if next.Members == nil {
		return nil
	}
	next.Base, next.Reserved = p.fences(newcomers)
	return &wire.Proposal{View: next, Consent: g.consent}
}

// listIsSaved reports whether half of the seeds have saved the view's list, so that it may change again.
func (p *planner) listIsSaved() bool {
	g := p.group
	return g.halfOfList(g.those(func(s *wire.Status) bool { return s.Disk == wire.Saved && s.Memory.Seeds.Same(g.view.Seeds) }))
}

// members returns those that stay, at their current addresses, and then the newcomers. It returns nil if two have
// one address. One of those will soon be heard elsewhere, or be accused.
func (p *planner) members(stay algo.Set, newcomers []*wire.Status) []wire.Member {
	g := p.group
	var members []wire.Member
	for i := range stay.All() {
		member := g.view.Members[i]
		if status := g.statusOf(i); status != nil {
			member.Addr = status.Addr
		}
		if slices.ContainsFunc(members, func(other wire.Member) bool { return other.Addr == member.Addr }) {
			g.cfg.Marks.Hit("membership: a member took another's address")
			return nil
		}
		members = append(members, member)
	}
	for _, s := range newcomers {
		members = append(members, s.Member)
	}
	return members
}

// fences returns the lowest base that will do, and the floor that the members are asked to save. A newcomer from
// another cluster may have seen higher fences than this one has reached. With no disk the base follows the wall
// clock (rule N2); with one it does not, since each view would then need a write.
func (p *planner) fences(newcomers []*wire.Status) (base, floor int64) {
	g := p.group
	base = g.view.Base + wire.FenceRange
	for _, s := range newcomers {
		if s.Memory.Seeds.Generation != g.view.Seeds.Generation && s.Memory.Floor > fullFloor(g.view, g.view.Reserved) {
			base = max(base, s.Memory.Floor)
		}
	}
	if g.cfg.Disk {
		return base, fullFloor(g.view, base)
	}
	return base, fullFloor(g.view, max(base, g.wallClock()))
}

// settings is rule V4: a setting changes when every member asks for the same new value. For the lease, the members
// must include half of the seeds, so that any founders include one that waits for it even if it has no memory.
func (p *planner) settings(members []*wire.Status) (algorithm wire.Algorithm, lease, wait time.Duration) {
	g, v := p.group, p.group.view
	algorithm, lease, wait = v.Algorithm, v.Lease, v.Wait
	if !slices.ContainsFunc(members, func(s *wire.Status) bool { return s == nil || s.Algorithm != g.cfg.Algorithm }) {
		algorithm = g.cfg.Algorithm
	}
	sameLease := !slices.ContainsFunc(members, func(s *wire.Status) bool { return s == nil || s.Lease != g.cfg.Lease })
	if sameLease && includeHalfOf(v.Seeds, members) {
		lease = g.cfg.Lease
	}
	if v.Wait > v.Lease && g.await(p.leaseSince+outlast(v.Wait)) {
		g.cfg.Marks.Hit("membership: the longer lease ran out")
		wait = v.Lease
	}
	return algorithm, lease, max(wait, lease)
}

// includeHalfOf reports whether some nodes include half of a list of seeds.
func includeHalfOf(l wire.SeedList, nodes []*wire.Status) bool {
	var listed int
	for _, s := range nodes {
		if l.Has(s.Name) && s.Name != l.Joining {
			listed++
		}
	}
	return l.Renews(listed)
}
