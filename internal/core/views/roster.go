package views

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A roster is what the platform has said of the processes that exist (F5).
//
// Founders read the same list, each while it was in no view, and have been in none since. So at the instant of the
// last of those reads, every listed process was a founder, and no unlisted one had ever taken part: no cluster
// had a living member. Nothing older can come back, since under a roster no seat outlives its process.
type roster struct {
	read     uint64    // Counts the reads. Only the latest may be answered.
	pending  bool      // It has yet to be.
	outdated bool      // It began before the node last entered or left a view.
	ended    wire.Time // When the last answer came,
	err      error     // and whether it was a failure.

	addrs  []string // The last list, sorted.
	digest uint64   // Stands for addrs, or is zero if their read was outdated.
}

const (
	// maxListed is how many of a list's addresses are pinged. A rollout may list more than a view can hold.
	maxListed = 2 * algo.MaxMembers

	// readGap keeps a whole fleet that waits to 40 reads a second.
	readGap = 25 * time.Millisecond
)

// Listed hands over the outcome of the read that a Step asked for.
func (m *Machine) Listed(now wire.Time, read uint64, addrs []string, err error) {
	m.now = now
	r := &m.roster
	if read != r.read {
		m.cfg.Marks.Hit("views: an answer of the roster came too late")
		return
	}
	if err != nil && r.err == nil && m.leased() { // Any other node says so in its Report.
		m.event(wire.Trouble, rosterProblem(err))
	}
	r.pending, r.ended, r.err, m.stale = false, now, err, true
	if err != nil {
		return
	}
	r.addrs = slices.Compact(slices.Sorted(slices.Values(addrs)))
	if !r.outdated {
		sum := sha256.Sum256([]byte(strings.Join(r.addrs, "\n")))
		r.digest = max(binary.BigEndian.Uint64(sum[:]), 1)
	}
	for _, p := range m.peers.all {
		p.listed = false
	}
	for _, addr := range r.addrs[:min(len(r.addrs), maxListed)] {
		if p := m.peerAt(addr, maxStrangers); p != nil {
			p.listed = true
		}
	}
}

// outdate voids the reads so far. A view may have admitted processes that they know nothing of.
func (r *roster) outdate() { r.outdated, r.digest = true, 0 }

// readRoster asks for the list: often while the node depends on it, and otherwise just to find peers.
func (m *Machine) readRoster() {
	if !m.cfg.Roster || m.closing.begun {
		return
	}
	r, lease := &m.roster, m.timing().lease()
	interval := max(15*lease, forgetAfter)
	needed := m.unlisted() || !m.leased() && m.runningPeer() == nil
	if needed {
		interval = min(interval, max(lease/4, searchPeriod, readGap*time.Duration(len(r.addrs))))
	}
	if needed && r.outdated || !r.pending && m.await(r.ended+interval) {
		r.read, r.pending, r.outdated = r.read+1, true, false
		m.out.Read = r.read
	}
}

// unlisted reports whether the node must stay out of views, because founders would not wait for it.
func (m *Machine) unlisted() bool {
	return m.cfg.Roster && m.state.Phase == wire.Free && !m.roster.lists(m.cfg.Addr)
}

func (r *roster) lists(addr string) bool {
	_, found := slices.BinarySearch(r.addrs, addr)
	return found
}

// byRoster reports whether the list says who must meet. A recovery overrides it.
func (m *Machine) byRoster() bool { return m.cfg.Roster && !m.recovery.begun }

// allAnswer reports whether a list that is not outdated has this node, and otherwise only peers that it hears.
func (m *Machine) allAnswer() bool {
	r := &m.roster
	return r.digest != 0 && len(r.addrs) <= algo.MaxMembers && r.lists(m.cfg.Addr) && m.silentListed() == nil
}

func (m *Machine) silentListed() (addrs []string) {
	for _, addr := range m.roster.addrs[:min(len(m.roster.addrs), maxListed)] {
		if p := m.peers.byAddr[addr]; addr != m.cfg.Addr && (p == nil || !p.heard) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// outlived reports whether the members that this node's view lacks for a quorum are dead. All were listed before
// the view was chosen, so one that lived would be among those who answer.
func (m *Machine) outlived() bool {
	return !m.leased() && !m.state.View.Quorum(m.seat.heard) && m.allAnswer() && m.runningPeer() == nil
}

// awaitRoster reports whether the founders are exactly those listed and have all read that list, and whether
// that has been so for as long as somebody may count on the promise of a process that has died.
func (m *Machine) awaitRoster(c *census) bool {
	f, r := &m.forming, &m.roster
	if !m.allAnswer() || len(c.founders) != len(r.addrs) || m.dissenter(c) != nil {
		f.listed = nil
		return false
	}
	if !sameIncarnations(f.listed, c.founders) {
		f.listed, f.agreed = incarnations(c.founders), m.now
	}
	if c.past.Base == 0 && !m.cfg.Guests {
		return true
	}
	m.cfg.Marks.Hit("views: the listed waited for old promises")
	return m.await(f.agreed + outlast(m.longestLease()))
}

// dissenter returns a founder that has not read this node's list, or nil. One without a roster never has.
func (m *Machine) dissenter(c *census) *wire.Status {
	for _, s := range c.founders {
		if s != m.said && s.Roster != m.roster.digest {
			return s
		}
	}
	return nil
}

// rosterAllows reports whether the node may vote for v. It takes no proposer's word for the list.
func (m *Machine) rosterAllows(proposer *wire.Status, v *wire.View) bool {
	if f := &m.forming; m.cfg.Roster && proposer.Recovery == 0 {
		return f.cleared && slices.EqualFunc(f.listed, v.Members, func(i uint64, member wire.Member) bool { return i == member.Incarnation })
	}
	return true
}
