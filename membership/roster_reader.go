package membership

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// readGap is the least time between two reads of the roster by nodes that hear each other.
	readGap = 500 * time.Millisecond

	// longestBackoff is the most time between two reads by a node that is not listed. It keeps 64 such nodes to
	// two reads a second.
	longestBackoff = 64 * readGap
)

// readPeriod returns how often a running cluster reads the roster.
func readPeriod(lease time.Duration) time.Duration { return max(lease, readGap) }

// A rosterReader decides when this node reads the roster (rule S8).
//
// A node reads for itself until it has found itself listed, and again whenever a peer reports it as unlisted.
// Otherwise one node reads for all that hear each other.
type rosterReader struct {
	*env
	peers *peerTable

	read         uint64 // It counts the reads. Only the latest may be answered.
	pending      bool
	began, ended wire.Time

	backoff time.Duration // The time between reads while this node is not listed.
	hint    hint          // What its peers showed when it last read.

	hasTurn    stopwatch
	turn       uint64    // See wire.RosterStatus.
	lastTurn   uint64    // The highest turn that it has seen.
	lastFailed wire.Time // When that last rose, which shows that some node's read had just failed.
}

// A hint is how much a node's peers show that a read of the roster would list it.
type hint uint8

const (
	noHint       hint = iota
	peerListed        // A peer is listed, so the platform has worked.
	listComplete      // A peer has just read the roster, and a cluster may form once all listed nodes know that they are.
)

func newRosterReader(e *env, peers *peerTable) rosterReader {
	return rosterReader{env: e, peers: peers, began: longAgo, ended: longAgo, lastFailed: longAgo}
}

// start begins a read if one is due, and reports whether it did.
func (r *rosterReader) start(listed, healthy bool) bool {
	hint := noHint
	for _, p := range r.peers.all {
		if p.heard && takesTurns(p.status) {
			if hint = max(hint, peerListed); p.status.Roster.Complete {
				hint = listComplete
			}
			if turn := p.status.Roster.Turn; turn > r.lastTurn {
				r.lastTurn, r.lastFailed = turn, r.now
			}
		}
	}
	if !listed {
		r.turn = r.lastTurn // It does not take the turn from a node that is reading already.
	}
	if listed || hint > r.hint { // A better hint is worth another try.
		r.backoff, r.hint = 0, hint
	}
	if due := r.due(listed, healthy); r.pending || !r.await(due) {
		return false
	}
	r.read, r.pending, r.began, r.hint = r.read+1, true, r.now, hint
	r.out.Read = r.read
	return true
}

func (r *rosterReader) due(listed, healthy bool) wire.Time {
	if !listed {
		return r.ended + max(r.backoff, readGap)
	}
	period := readPeriod(r.timing.lease())
	if !healthy {
		period = readPeriod(r.timing.lease() / 4)
	}
	own := max(r.began+period, r.ended+readGap)
	// The turn may pass through several nodes as they get their leases, so it must last a moment to count.
	hasTurn := r.hasTurn.held(&r.schedule, r.peers.findHeard(r.readsFirst) == nil, 2*r.timing.resendPeriod())
	switch {
	case r.reportedUnlisted():
		r.cfg.Marks.Hit("membership: a node was told to read the roster for itself")
		return own
	case hasTurn:
		return max(own, r.lastFailed+period)
	}
	return wire.Never
}

func (r *rosterReader) reportedUnlisted() bool {
	return r.peers.findHeard(func(s *wire.Status) bool {
		return s.Roster != nil && slices.Contains(s.Roster.Unlisted, r.status.Incarnation)
	}) != nil
}

func takesTurns(s *wire.Status) bool { return s.Roster != nil && takesPart(s) }

// readsFirst reports whether a peer reads the roster in this node's place. A node with a lease relies only on
// another one of its own cluster, and a node without a lease on any that has one.
func (r *rosterReader) readsFirst(s *wire.Status) bool {
	own := r.status
	switch {
	case !takesTurns(s), own.Leased && s.View.Cluster != own.View.Cluster:
		return false
	case own.Leased != s.Leased:
		return s.Leased
	}
	// A node that remembers a lease has been running for longer, so founders wait less for its reads.
	return cmp.Or(cmp.Compare(s.Roster.Turn, r.turn), cmp.Compare(own.Memory.Lease, s.Memory.Lease), strings.Compare(s.Name, own.Name), cmp.Compare(s.Boot, own.Boot)) < 0
}

// finish notes the end of a read, and reports whether that was the one under way.
func (r *rosterReader) finish(read uint64, succeeded bool) bool {
	if !r.pending || read != r.read {
		r.cfg.Marks.Hit("membership: an answer of the roster came too late")
		return false
	}
	r.pending, r.ended, r.dirty = false, r.now, true
	r.backoff = min(max(2*r.backoff, readGap), longestBackoff)
	if !succeeded && r.status.Roster.Listed {
		r.lastTurn++
		r.turn = r.lastTurn
	}
	return true
}
