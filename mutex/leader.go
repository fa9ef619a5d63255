package mutex

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
)

// Leader returns the name of the node that leads name, or otherwise holds it exclusively, or "" if
// none does. It waits for no member that is known not to. If it finds none, but a member that might
// has not answered after a second, that is an error. Like Inspect, it may be out of date by the time it
// returns: only a hold of your own is certain.
func (n *Node) Leader(ctx context.Context, name string) (string, error) {
	if err := checkName(name); err != nil {
		return "", err
	}
	w := n.d.Watch(name)
	_, _, err := w.Next(ctx)
	w.Stop()
	report, _ := w.Latest()
	switch leader := leaderOf(report, 0); {
	case err != nil && ctx.Err() == nil:
		return "", nodeError(err)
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

// WatchLeader yields who holds name exclusively, now and at each change; the zero Claim means nobody. A leader
// can say where to find it with [WithNote]. A change arrives within a round trip, and a dead leader is gone once
// the members have dropped it. A reader that is slow gets the newest state, and misses those between.
//
// The first state comes once this node has a quorum. If it then loses that, WatchLeader yields an error that
// matches [ErrNoQuorum], and goes on when it is back. Any other error is the last thing that it yields: when ctx ends
// or the node closes, one that matches ctx.Err() or [ErrClosed].
//
// Nothing is sent while nothing changes.
// Like [Node.Leader] it is for finding the leader, never for deciding who may act.
func (n *Node) WatchLeader(ctx context.Context, name string) iter.Seq2[Claim, error] {
	return func(yield func(Claim, error) bool) {
		if err := checkName(name); err != nil {
			yield(Claim{}, err)
			return
		}
		w := n.d.Watch(name)
		defer w.Stop()
		var last *Claim // Nil before the first, and after an error.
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

// leaderOf returns the exclusive hold in a watch's report of the given age, if there is one.
func leaderOf(report *locks.Report, age time.Duration) Claim {
	if len(report.Entries) == 0 || report.Entries[0].Mode != algo.Exclusive {
		return Claim{}
	}
	return claimOf(report.Entries[0], time.Now().Add(-age))
}
