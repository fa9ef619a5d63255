package membership

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A founder is one incarnation's part in founding a cluster. One node proposes a first view, and the cluster exists
// once all of its members have voted for it. An incarnation votes once; to give up, the node takes a new one.
type founder struct {
	*env
	peers  *peerTable
	memory *memory

	// idleSince is when the node last took part in a cluster: when it started, or when it left its last view.
	idleSince wire.Time

	willing   bool
	clock     int64     // The reading of the wall clock that it announces while it is willing,
	clockRead wire.Time // and when that was taken.

	met      []uint64  // The founders that it could propose.
	metSince wire.Time // Since when they have been the same.

	vote *vote // It is nil until the node has voted.
}

// A vote binds an incarnation to the cluster that a first view would found.
type vote struct {
	proposal *wire.Proposal
	proposer *peer // It is nil if the proposal is this node's own.
	cast     wire.Time
	sent     wire.Time // When this node last sent its vote or its proposal.
	voters   algo.Set  // Who has voted for this node's own proposal.
}

// waitEnds is rule S3. It returns when nobody can count on this node's part in a cluster with the given lease any more.
func (f *founder) waitEnds(lease time.Duration) wire.Time {
	return f.idleSince + max(outlast(lease), meetingTime)
}

// setWilling says whether the node would vote now.
func (f *founder) setWilling(willing bool) {
	if willing && (!f.willing || f.await(f.clockRead+f.timing.lease())) {
		f.clock, f.clockRead = f.wallClock(), f.now
		f.wakeAt(f.clockRead + f.timing.lease())
	} else if !willing {
		f.clock, f.met = 0, nil
	}
	f.willing = willing
}

// propose puts a first view to the vote, once the founders have stayed the same for a moment. It first leaves time
// for the given number of founders that are ahead of this node to do so.
func (f *founder) propose(c *census, seeds wire.SeedList, ahead int) {
	if met := c.incarnations(); !slices.Equal(met, f.met) {
		f.met, f.metSince = met, f.now
	}
	if !f.await(f.metSince + viewGap + time.Duration(ahead)*(meetingTime+f.timing.shortWait())) {
		return
	}
	lease := c.firstLease(f.cfg.Lease)
	v := &wire.View{
		ViewID:    wire.ViewID{Cluster: f.randomID(), Epoch: 1},
		Algorithm: f.cfg.Algorithm, Lease: lease, Wait: lease, Seeds: seeds, Base: c.base(f.wallClock()),
	}
	v.Reserved, v.Seeds.Generation, v.Seeds.Version = v.Base+wire.FenceRange, v.Base, 1
	for _, s := range c.founders {
		v.Members = append(v.Members, s.Member)
	}
	f.cast(nil, &wire.Proposal{View: v, Outlast: c.lease})
}

func (f *founder) cast(proposer *peer, p *wire.Proposal) {
	f.vote = &vote{proposal: p, proposer: proposer, cast: f.now, sent: longAgo}
	f.memory.rememberVote(p.View)
	f.setWilling(false)
	f.dirty = true
}

// onForm votes for a proposal, if the node is willing and has waited for as long as the proposal demands.
func (f *founder) onForm(from *peer, p *wire.Proposal) {
	v := p.View
	if !f.willing || v.Epoch != 1 || v.Index(f.status.Incarnation) < 0 {
		return
	}
	if v.Base >= f.memory.state.Floor && f.now >= f.waitEnds(p.Outlast) {
		f.cast(from, p)
	}
}

// onVote counts a vote for this node's own proposal.
func (f *founder) onVote(s *wire.Status) {
	if f.vote == nil || f.vote.proposer != nil || s.View.Cluster != f.vote.proposal.View.Cluster {
		return
	}
	if i := f.vote.proposal.View.Index(s.Incarnation); i >= 0 {
		f.vote.voters, f.dirty = f.vote.voters.With(i), true
	}
}

// canvass repeats the node's vote or proposal, and returns the first view once all have voted for this node's own.
// A vote counts only when it has been saved.
func (f *founder) canvass() *wire.View {
	vote, v := f.vote, f.vote.proposal.View
	saved := f.memory.diskState() == wire.Saved
	missing := v.Everyone().Without(v.Index(f.status.Incarnation)) &^ vote.voters
	switch {
	case vote.proposer == nil && missing == 0 && saved:
		return v
	case vote.proposer != nil && !saved:
		return nil
	case !f.await(vote.sent + f.timing.resendPeriod()): // It is too soon to send again.
		return nil
	}
	vote.sent = f.now
	f.wakeAt(vote.sent + f.timing.resendPeriod())
	if vote.proposer != nil {
		f.send(vote.proposer, wire.Control{Kind: wire.Vote})
		return nil
	}
	for i := range missing.All() {
		if p := f.peers.byAddr[v.Members[i].Addr]; p != nil {
			f.send(p, wire.Control{Kind: wire.Form, Proposal: vote.proposal})
		}
	}
	return nil
}

// voteFailed reports whether the node should give up on its vote: another cluster is running, or too much time has
// passed. Founders that are still saving their votes get longer.
func (f *founder) voteFailed() bool {
	cluster := f.vote.proposal.View.Cluster
	if f.peers.findHeard(func(s *wire.Status) bool { return s.Leased && s.View.Cluster != cluster }) != nil {
		return true
	}
	saving := func(s *wire.Status) bool {
		return s.Phase == wire.Voted && s.View.Cluster == cluster && s.Disk == wire.Saving
	}
	if saving(f.status) || f.peers.findHeard(saving) != nil {
		f.vote.cast = f.now
	}
	return f.await(f.vote.cast + meetingTime + 3*f.timing.shortWait())
}
