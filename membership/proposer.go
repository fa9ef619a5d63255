package membership

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A proposer is the leader's part in single-decree Paxos on the next view (rule V1).
type proposer struct {
	group   *group
	round   round
	highest uint64    // The highest ballot that it has seen.
	defeats int       // How many rounds a higher ballot has ended.
	backoff wire.Time // No round starts before this.
}

// A round is one attempt to have a view chosen.
type round struct {
	ballot    uint64 // It is zero if there is no round.
	proposal  *wire.Proposal
	accepting bool     // The second phase has begun.
	answered  algo.Set // Who has promised or, in the second phase, accepted.
	sent      wire.Time

	// Of the proposals that those who promised had accepted before, this is the one with the highest ballot.
	prior       *wire.Proposal
	priorBallot uint64
}

// aim makes the round be about the wanted proposal, which is nil if no change is wanted. A new round starts no
// sooner than notBefore. The ballot is above promised, which is that of this node's own acceptor.
func (p *proposer) aim(wanted *wire.Proposal, notBefore wire.Time, promised uint64) {
	g, r := p.group, &p.round
	if wanted == nil || r.ballot != 0 && !sameProposal(wanted, r.proposal) {
		*r = round{}
	}
	if wanted != nil && r.ballot == 0 && g.await(max(notBefore, g.since+viewGap, p.backoff)) {
		last := max(p.highest, promised) / algo.MaxMembers
		*r = round{ballot: (last+1)*algo.MaxMembers + uint64(g.self), proposal: wanted, sent: longAgo}
		p.highest = r.ballot
	}
}

// request returns the message of the current phase, if it is time to send it to those that have not answered.
func (p *proposer) request() (c wire.Control, due bool) {
	g, r := p.group, &p.round
	if r.ballot == 0 || !g.await(r.sent+g.timing.resendPeriod()) {
		return c, false
	}
	r.sent = g.now
	g.wakeAt(r.sent + g.timing.resendPeriod())
	c = wire.Control{Kind: wire.Prepare, Ballot: r.ballot, Proposal: r.proposal}
	if r.accepting {
		c.Kind = wire.Accept
	}
	return c, true
}

func (p *proposer) onPromise(from int, c *wire.Control) {
	g, r := p.group, &p.round
	p.highest = max(p.highest, c.Ballot)
	switch {
	case r.ballot == 0:
	case c.Ballot > r.ballot:
		g.cfg.Marks.Hit("membership: outbid")
		p.defeats++
		longest := g.timing.resendPeriod() << min(p.defeats, 5)
		*r, p.backoff, g.dirty = round{}, g.now+time.Duration(g.cfg.Rand.Int64N(int64(longest))), true
	case c.Ballot == r.ballot && !r.accepting:
		r.answered, g.dirty = r.answered.With(from), true
		if c.Proposal != nil && c.Prior > r.priorBallot {
			r.prior, r.priorBallot = c.Proposal, c.Prior
		}
	}
}

// advance begins the second phase once enough members have promised. It must propose what one of them has accepted
// before. If there is no such proposal it proposes its own, as soon as that has its fences.
func (p *proposer) advance() {
	g, r := p.group, &p.round
	if r.ballot == 0 || r.accepting || !g.view.Quorum(r.answered) {
		return
	}
	value := r.prior
	if value != nil {
		g.cfg.Marks.Hit("membership: adopted an accepted view")
	} else if viable(g.view, r.proposal.View, r.answered) {
		value = withFences(g, r.proposal)
	}
	if value != nil {
		r.proposal, r.accepting, r.answered, r.sent = value, true, 0, longAgo
	}
}

// onAccepted returns the view that is now chosen, or nil.
func (p *proposer) onAccepted(from int, ballot uint64) *wire.View {
	r := &p.round
	if !r.accepting || ballot != r.ballot {
		return nil
	}
	if r.answered = r.answered.With(from); !p.group.view.Quorum(r.answered) {
		return nil
	}
	return r.proposal.View
}

// viable reports whether enough of the next view's members are alive for it to have a quorum. Otherwise a member that
// closes just after another has crashed would take the quorum with it. A view that drops nobody waits for all, since
// one member that took no part in it would hold up every name.
func viable(current, next *wire.View, alive algo.Set) bool {
	if leavers(current, next) == 0 {
		return alive == current.Everyone()
	}
	var present algo.Set
	for i, member := range next.Members {
		if old := current.Index(member.Incarnation); old < 0 || alive.Has(old) {
			present = present.With(i)
		}
	}
	return next.Quorum(present)
}

// sameProposal ignores View.Reserved, which follows the clock until the second phase fixes it.
func sameProposal(a, b *wire.Proposal) bool {
	v, w := a.View, b.View
	sameSettings := v.Algorithm == w.Algorithm && v.Lease == w.Lease && v.Wait == w.Wait
	sameSeeds := v.Seeds.Same(w.Seeds) && v.Seeds.Expect == w.Seeds.Expect && slices.Equal(v.Seeds.Names, w.Seeds.Names)
	sameMembers := a.Consent == b.Consent && slices.Equal(v.Members, w.Members)
	return sameSettings && sameSeeds && sameMembers && v.Base == w.Base
}
