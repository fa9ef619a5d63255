package membership

import (
	"errors"
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// maxListed is how many of a list's addresses are pinged. A rollout may list more than a view can hold.
const maxListed = 2 * algo.MaxMembers

// A roster is what the platform has said of the instances that exist, and what follows from that (rules S7 to S9).
//
// Founders are exactly the listed instances, by a read that began when they were all in no view. So at the instant of
// that read no cluster had a listed member. A member that is not listed finds that out within about a lease, and
// leaves. The founders wait for that, and then for one more lease.
type roster struct {
	*env
	peers  *peerTable
	reader rosterReader

	listed   bool // The last list had this node's address.
	addrs    []string
	labels   map[string]string
	received wire.Time // When that list came.
	err      error     // Why the last read failed, or nil.

	asked    []*wire.Status // The peers that were heard when the latest read began, and this node.
	unlisted []uint64       // Those of them that the list lacked.

	sameSince wire.Time // Since when every read has given this list. It is wire.Never if there is no such list.
	confirmed wire.Time // When the latest of those reads began.
	founders  []uint64  // The incarnations at the listed addresses, sorted, if all were free when that read began.
	freeSince wire.Time // Since when every read has found those founders.

	said *wire.RosterStatus
}

func newRoster(e *env, peers *peerTable) *roster {
	return &roster{env: e, peers: peers, reader: newRosterReader(e, peers), sameSince: wire.Never}
}

// review asks for a list, if it is this node's turn. Healthy means that the node has a lease and hears every member.
func (r *roster) review(healthy bool) {
	if !r.reader.start(r.listed, healthy) {
		return
	}
	r.asked = []*wire.Status{r.status}
	for _, p := range r.peers.all {
		if p.heard {
			r.asked = append(r.asked, p.status)
		}
	}
}

// forgetReads keeps the reads so far from counting towards founding, since a view may have admitted instances of
// which they know nothing.
func (r *roster) forgetReads() {
	r.sameSince, r.founders, r.asked = wire.Never, nil, slices.DeleteFunc(r.asked, r.isOwn)
}

func (r *roster) isOwn(s *wire.Status) bool { return s.Boot == r.status.Boot }

// onListing takes the outcome of a read.
func (r *roster) onListing(read uint64, l wire.Listing) {
	if !r.reader.finish(read, l.Err == nil) {
		return
	}
	wasListed := r.listed
	if l.Err != nil && r.err == nil && r.status.Leased { // A node without a lease says so in its Report.
		r.emit(wire.Trouble, rosterProblem(l.Err))
	}
	r.err, r.unlisted = l.Err, nil
	switch {
	case l.Err == nil:
		r.takeList(l)
	case errors.Is(l.Err, wire.ErrUnlisted):
		r.listed, r.addrs = false, nil // Nothing is known of the others, so all of them are to read for themselves.
		r.forgetReads()
	default:
		return
	}
	for _, s := range r.asked {
		if wasListed && s.Roster != nil && s.Roster.Listed && !r.lists(s.Addr) {
			r.unlisted = append(r.unlisted, s.Incarnation)
		}
	}
}

func (r *roster) takeList(l wire.Listing) {
	addrs := slices.Compact(slices.Sorted(slices.Values(l.Addrs)))
	if r.sameSince == wire.Never || !slices.Equal(addrs, r.addrs) || r.reader.began >= r.staleFrom() {
		r.sameSince = r.now
	}
	r.addrs, r.labels, r.received, r.confirmed = addrs, l.Labels, r.now, r.reader.began
	r.listed = r.lists(r.cfg.Addr)
	r.peers.replace(fromRoster, addrs[:min(len(addrs), maxListed)])

	var founders []uint64
	for _, s := range r.asked {
		if s.Phase == wire.Free && s.Roster != nil && r.lists(s.Addr) {
			founders = append(founders, s.Incarnation)
		}
	}
	if slices.Sort(founders); len(founders) != len(addrs) {
		founders = nil
	}
	if !slices.Equal(founders, r.founders) {
		r.founders, r.freeSince = founders, r.now
	}
}

// staleFrom returns when the last list is so old that instances may have come and gone since, unnoticed.
func (r *roster) staleFrom() wire.Time { return r.received + 2*readPeriod(r.timing.lease()) }

func (r *roster) lists(addr string) bool {
	_, found := slices.BinarySearch(r.addrs, addr)
	return found
}

// allows is rule S9. It reports whether this node may propose a cluster of the founders in a census.
func (r *roster) allows(c *census) bool {
	if r.founders == nil || !r.fresh() || !slices.Equal(r.founders, slices.Sorted(slices.Values(c.incarnations()))) {
		return false
	}
	unlistedGone := r.sameSince + readPeriod(c.lease)*3/2
	return r.confirmed >= unlistedGone && r.await(max(unlistedGone, r.freeSince)+outlast(c.lease))
}

// fresh reports whether this node has read the roster lately, and so speaks for the others.
func (r *roster) fresh() bool {
	return r.reader.pending || !r.await(r.reader.ended+readPeriod(r.timing.lease())*3/2)
}

// silent returns the peers, among the listed addresses, that do not answer.
func (r *roster) silent() (addrs []string) {
	for _, addr := range r.addrs[:min(len(r.addrs), maxListed)] {
		if p := r.peers.byAddr[addr]; addr != r.cfg.Addr && (p == nil || !p.heard) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// anyComplete reports whether this node, or the one that reads for it, finds that every listed instance answers
// and that none has a lease.
func (r *roster) anyComplete() bool {
	complete := func(s *wire.Status) bool { return s.Roster != nil && s.Roster.Complete }
	return complete(r.status) || r.peers.findHeard(complete) != nil
}

// describe returns what the node tells its peers. It returns the same pointer for as long as that is the same.
func (r *roster) describe(leased bool) *wire.RosterStatus {
	s := wire.RosterStatus{Listed: r.listed, Turn: r.reader.turn}
	if r.fresh() {
		s.Unlisted = r.unlisted
		r.describeList(&s, leased || r.peers.leased() != nil)
	}
	if old := r.said; old == nil || !sameRosterStatus(old, &s) {
		r.said = new(s)
	}
	return r.said
}

// describeList adds what keeps a cluster from forming. While one is running, it leaves out the instances that have
// been silent for only a short time, which are starting or stopping.
func (r *roster) describeList(s *wire.RosterStatus, running bool) {
	silent := r.silent()
	switch {
	case !r.listed:
		return
	case r.err != nil:
		s.Problem = shorten(rosterProblem(r.err))
		return
	case r.await(r.staleFrom()):
		s.Problem = awaitingRoster
		return
	case len(r.addrs) > algo.MaxMembers:
		s.Problem = fmt.Sprintf("the roster lists %d addresses, and at most %d can form a cluster; run fewer, or have Roster list only this cluster",
			len(r.addrs), algo.MaxMembers)
		return
	}
	s.Complete = !running && silent == nil && r.sameSince != wire.Never
	for _, addr := range silent {
		p := r.peers.byAddr[addr]
		passing := running && p != nil && r.now < max(p.sought, p.answered)+forgetAfter
		if !passing && len(s.Silent) < wire.MaxSilent {
			s.Silent = append(s.Silent, wire.Instance{Addr: addr, Label: shorten(r.labels[addr])})
		}
	}
}

func sameRosterStatus(a, b *wire.RosterStatus) bool {
	sameReader := a.Listed == b.Listed && a.Turn == b.Turn
	sameVerdict := a.Complete == b.Complete && a.Problem == b.Problem
	return sameReader && sameVerdict && slices.Equal(a.Unlisted, b.Unlisted) && slices.Equal(a.Silent, b.Silent)
}

func shorten(text string) string { return text[:min(len(text), wire.MaxRosterText)] }

const awaitingRoster = "waiting for Roster to answer; if that lasts, check the platform's API"

func rosterProblem(err error) string {
	return fmt.Sprintf("cannot read the roster, which a node needs to join or form a cluster: %v", err)
}
