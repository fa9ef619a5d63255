package membership

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A lease is the node's right to hold locks. It carries over from one view to the next.
type lease struct {
	*env
	tenure        uint64    // It changes whenever the lease lapses or is given up. No hold outlives its tenure.
	notice, until wire.Time // Holds are valid before notice, and nobody else is granted their names before until.
	running       bool      // The notice had not come at the last look.
}

// unexpired reports whether the others still count this node as leased. Its holds end a little sooner, at notice.
func (l *lease) unexpired() bool { return l.now < l.until }

// review is rule L2: a lapse ends the tenure, so that no later renewal can revive a hold.
func (l *lease) review() {
	if l.running && l.await(l.notice) {
		l.running = false
		l.tenure++
		l.cfg.Marks.Hit("membership: lease lapsed")
		l.emit(wire.Lapsed, "no quorum renewed it in time")
	}
	l.wakeAt(l.until)
}

// end gives the lease up before its time.
func (l *lease) end() { *l = lease{env: l.env, tenure: l.tenure + 1} }

// renew is rules L1 and S1. It extends the lease from the latest ping that enough members have acknowledged.
func (l *lease) renew(v *wire.View, acks *acknowledgements) {
	l.review()
	for _, sent := range acks.received {
		until := sent + v.Lease - wire.Margin(v.Lease)
		notice := until - v.Lease/10
		if until <= l.until || l.now >= notice {
			continue
		}
		if members := acks.since(sent); v.Quorum(members) && v.Seeds.Renews((members & acks.seeds).Len()) {
			l.dirty = l.dirty || !l.running
			l.until, l.notice, l.running = until, max(l.notice, notice), true
		}
	}
}

// acknowledgements records the acknowledgements of pings within one view. Its slices go by index in that view.
type acknowledgements struct {
	given    []wire.Time // When this node last acknowledged each member's ping.
	received []wire.Time // When this node sent the last ping that each member acknowledged.
	seeds    algo.Set    // The listed seeds that have saved the cluster's list, and so count for rule S1.
}

// newAcknowledgements is rule L5: in a new view every member counts as just acknowledged, since its lease from the
// view before may still be running.
func newAcknowledgements(members int, now wire.Time) acknowledgements {
	return acknowledgements{given: slices.Repeat([]wire.Time{now}, members), received: slices.Repeat([]wire.Time{longAgo}, members)}
}

// since returns the members that have acknowledged a ping which was sent at time t or later.
func (a *acknowledgements) since(t wire.Time) algo.Set {
	var members algo.Set
	for i, sent := range a.received {
		if sent >= t {
			members = members.With(i)
		}
	}
	return members
}

// expiry returns when no lease of the given members can rest on this node's acknowledgements any more. It goes by the
// longest lease that may still be running, which is the view's Wait.
func (a *acknowledgements) expiry(v *wire.View, members algo.Set) wire.Time {
	until := longAgo
	for i := range members.All() {
		until = max(until, a.given[i]+outlast(v.Wait))
	}
	return until
}
