package mutex

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
)

// Leader returns the name of the node that holds name exclusively, as the leader in [Node.Lead] does. It returns "" if
// no node does. It waits only for the members that may hold the name. It fails if it finds no holder and one of those
// members has not answered within a second.
//
// The answer may be out of date by the time that Leader returns. Only a hold of your own is certain.
func (n *Node) Leader(ctx context.Context, name string) (string, error) {
	if err := checkName(name); err != nil {
		return "", err
	}
	report, err := n.d.Holders(ctx, name)
	if err != nil {
		return "", nodeError(err)
	}
	switch leader := leaderOf(report, 0); {
	case report.Alone:
		return "", nodeError(n.d.NoQuorum())
	case leader.Node != "" || len(report.Silent) == 0:
		return leader.Node, nil
	}
	err = fmt.Errorf("cannot tell who leads: no answer from %q; ask again", report.Silent)
	if ctx.Err() != nil {
		err = fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	return "", lockError(name, err)
}

// WatchLeader yields the exclusive holder of name, first the present one and then one for each change. The zero Claim
// means that there is none. A leader can publish its address with [WithNote].
//
// A change arrives within a round trip. A dead leader is reported as gone once the members have dropped it. A slow loop
// gets the newest state, and misses those in between. No message is sent while nothing changes. All of a
// node's watchers of one name share one subscription, so more watchers send no more messages.
//
// The first state comes once this node has a quorum. If the node loses its quorum, WatchLeader yields an error that
// matches [ErrNoQuorum], and goes on when the quorum is back. Any other error ends the sequence. When ctx ends or the
// node closes, that error matches ctx.Err() or [ErrClosed].
//
// Use WatchLeader to find the leader, and never to decide who may act.
func (n *Node) WatchLeader(ctx context.Context, name string) iter.Seq2[Claim, error] {
	return func(yield func(Claim, error) bool) {
		if err := checkName(name); err != nil {
			yield(Claim{}, err)
			return
		}
		w := n.d.Watch(name)
		defer w.Stop()
		var last *Claim // last is nil before the first claim, and after an error.
		for more := true; more; {
			report, age, err := w.Next(ctx)
			if err != nil {
				yield(Claim{}, lockError(name, err))
				return
			}
			switch leader := leaderOf(report, age); {
			case report.Alone && last != nil:
				last, more = nil, yield(Claim{}, lockError(name, n.d.NoQuorum()))
			case report.Alone, len(report.Silent) > 0:
			case last == nil || leader.Fence != last.Fence:
				last, more = &leader, yield(leader, nil)
			}
		}
	}
}

// leaderOf returns the exclusive hold in a report of the given age, or the zero Claim if there is none.
func leaderOf(report *locks.Report, age time.Duration) Claim {
	if len(report.Entries) == 0 || report.Entries[0].Mode != algo.Exclusive {
		return Claim{}
	}
	return claimOf(report.Entries[0], time.Now().Add(-age))
}
