package membership

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// An acceptor is one member's vote in single-decree Paxos on the next view (rule V1).
//
// It is never written to disk. A process that restarts is a new incarnation, which has no vote in the old view.
type acceptor struct {
	group *group
	acks  *acknowledgements

	promised uint64         // The highest ballot that it has promised.
	ballot   uint64         // The ballot under which it accepted a proposal, or zero.
	accepted *wire.Proposal // That proposal, or nil.

	// The members that the last promised proposal would drop stay unacknowledged until withheldUntil, so that the
	// acceptor can still accept that proposal when it is asked to.
	withheld      algo.Set
	withheldUntil wire.Time
}

// consider answers a Prepare or an Accept, unless the answer has to wait. A Promise of a higher ballot is a refusal.
func (a *acceptor) consider(c *wire.Control) (answer wire.Control, ok bool) {
	g, next := a.group, c.Proposal.View
	if next.Cluster != g.view.Cluster || next.Epoch != g.view.Epoch+1 || c.Ballot == 0 {
		return answer, false
	}
	if c.Ballot >= a.promised {
		dropped := g.unwilling(c.Proposal)
		if g.now < a.acks.expiry(g.view, dropped) { // Rule L3: their leases may still be running.
			g.cfg.Marks.Hit("membership: a drop had to wait")
			return answer, false
		}
		a.promised, a.withheld, a.withheldUntil = c.Ballot, dropped, g.now+g.timing.answerTimeout()
		if c.Kind == wire.Accept {
			g.dirty = g.dirty || a.ballot != c.Ballot
			a.ballot, a.accepted = c.Ballot, c.Proposal
			return wire.Control{Kind: wire.Accepted, Ballot: c.Ballot}, true
		}
	}
	return wire.Control{Kind: wire.Promise, Ballot: a.promised, Prior: a.ballot, Proposal: a.accepted}, true
}

// withholds reports whether a recent promise keeps this node from acknowledging member i.
func (a *acceptor) withholds(i int) bool { return a.withheld.Has(i) && a.group.now < a.withheldUntil }
