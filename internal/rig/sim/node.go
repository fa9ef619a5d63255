package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/views"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/wire"
)

// A node is a machine, on which one process after another runs under the same name.
type node struct {
	leasedTill time.Duration // The latest end of any lease that it has had.

	w        *world
	id       int
	name     string
	addr     string
	pinned   string        // The address that it advertises whatever it has, if any.
	moved    time.Duration // When it last got another.
	config   views.Config
	drift    time.Duration // Parts per million.
	retired  bool          // It is gone for good.
	proc     *process      // Nil while it is down.
	instance *instance     // Nil unless a platform runs it.

	near *node         // Of a guest: the member whose part of the network it shares.
	away time.Duration // Until then a guest reaches nobody.

	durable    bool          // It has a DataDir.
	saved      *wire.State   // Without a DataDir, what it has in memory, for the checker's eyes.
	remembers  []string      // The names of its last view, and of those that it accepted since.
	forgot     time.Duration // When it last forgot a cluster that it had a part in, or zero.
	diskBroken time.Duration
}

// maxDrift keeps any two clock rates just within 1% of each other.
const maxDrift = 4970

func (w *world) newNode(id int) *node {
	n := &node{w: w, id: id, name: string(rune('a' + id)), durable: w.oneIn(w.disks)}
	n.config = views.Config{Algorithm: w.algorithm, Lease: w.lease, Roster: w.rostered, Guests: w.hosting}
	if id < w.founders {
		n.config.Expect, n.config.Roster = w.expect, false
	}
	if w.drift {
		n.drift = pick[time.Duration](w.rand, -maxDrift, maxDrift)
	}
	n.move()
	return n
}

// move gives a node another address, perhaps one that some other node has had.
func (n *node) move() {
	net := &n.w.net
	old := n.addr
	n.moved = n.w.now
	if n.w.oneIn(2) && len(net.vacant) > 0 {
		n.addr, net.vacant = net.vacant[0], net.vacant[1:]
	} else {
		net.issued++
		n.addr = fmt.Sprintf("10.0.%d.%d:7946", net.issued/256, net.issued%256)
	}
	if old != "" {
		delete(net.owners, old)
		net.vacant = append(net.vacant, old)
	}
	net.owners[n.addr], net.owners[n.alias()] = n, n
}

// alias is a second address of the node's, such as a balancer's, which it does not advertise.
func (n *node) alias() string { return fmt.Sprintf("10.1.0.%d:7946", n.id+1) }

func (n *node) start() {
	w := n.w
	if n.proc != nil || n.retired {
		return
	}
	w.logf(n, "starts at %s, DataDir %v", n.addr, n.durable)
	if w.encode && n.saved != nil {
		state := must(codec.DecodeState(codec.EncodeState(*n.saved)))
		n.saved = &state
	}
	n.enlist()
	n.proc = newProcess(n)
	n.proc.stepMembers()
	w.gossip()
}

func (n *node) crash() {
	if n.proc != nil {
		n.w.logf(n, "crashes")
		n.stop()
	}
}

func (n *node) stop() {
	n.w.views.died(n.proc)
	n.proc.closeLines()
	if n.proc.dead, n.proc = true, nil; n.near != nil {
		return
	}
	if !n.durable {
		n.wipe()
	}
	n.w.gossip()
}

// wipe makes a node that is down forget everything.
func (n *node) wipe() {
	if n.w.views.involves(n) {
		n.forgot = n.w.now
	}
	n.saved, n.remembers = nil, nil
}

var errDisk = errors.New("input/output error")

// save is the node's disk. A write that fails, or that a power cut tears, may or may not have landed.
func (n *node) save(state wire.State) error {
	w := n.w
	torn := n.durable && w.oneIn(w.storm.tears)
	failed := torn || n.durable && w.now < n.diskBroken
	if !failed || w.oneIn(2) {
		n.record(&state)
	}
	if torn {
		w.Marks.Hit("sim: torn write")
		n.proc.doomed = true
	}
	if failed {
		return errDisk
	}
	return nil
}

func (n *node) record(state *wire.State) {
	old := n.saved
	n.saved = state
	if state.View != nil && (old == nil || old.View != state.View) {
		n.remembers = state.View.Names()
		n.w.views.chosen(n, state.View)
		n.w.strike(n)
	}
	if state.Accepted != nil && (old == nil || old.Accepted != state.Accepted) {
		n.remembers = slices.Concat(n.remembers, state.Accepted.View.Names())
		n.w.views.list(state.Accepted.View)
		n.w.logf(n, "accepts %s under ballot %d", describe(state.Accepted.View), state.Ballot)
		n.w.strike(n)
	}
	if state.Phase == wire.Voted && (old == nil || old.Phase != wire.Voted) {
		n.w.logf(n, "votes for cluster %x", state.Vote>>48)
		n.w.views.voted(n, state.Vote)
		n.w.strike(n)
	}
}

func describe(v *wire.View) string {
	text := fmt.Sprintf("view %x.%d", v.Cluster>>48, v.Epoch)
	for _, member := range v.Members {
		text += fmt.Sprintf(" %s/%x", member.Name, member.Incarnation>>52)
	}
	return text
}
