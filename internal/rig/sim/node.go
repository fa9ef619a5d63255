package sim

import (
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/membership"
)

// A node is a machine, on which one process after another runs under the same name.
type node struct {
	leasedTill time.Duration // The latest end of any lease that it has had.

	w        *world
	id       int
	name     string
	addr     string
	pinned   string // The address that it advertises whatever it has, if any.
	config   membership.Config
	drift    time.Duration // Parts per million.
	retired  bool          // It is gone for good.
	proc     *process      // Nil while it is down.
	instance *instance     // Nil unless a platform runs it.

	near        *node         // Of a guest: the member whose part of the network it shares.
	cutOffUntil time.Duration // Until then a guest reaches nobody.

	durable    bool        // It has a DataDir.
	saved      *wire.State // What is in it.
	diskBroken time.Duration
}

// maxDrift keeps any two clock rates just within 1% of each other.
const maxDrift = 4970

func (w *world) newNode(id int) *node {
	n := &node{w: w, id: id, name: string(rune('a' + id)), durable: w.oneIn(w.disks)}
	n.config = membership.Config{Algorithm: w.algorithm, Lease: w.lease, Roster: w.rostered}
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
	n.enlist()
	n.proc = newProcess(n)
	w.views.assumptions.countSeeds(w)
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
	if n.near == nil {
		n.w.views.abandons(n.proc)
		n.w.views.assumptions.died(n.proc)
	}
	n.proc.closeGuestConns()
	if n.proc.dead, n.proc = true, nil; n.near != nil {
		return
	}
	n.w.views.assumptions.countSeeds(n.w)
	if !n.durable {
		n.wipe()
	}
	n.w.gossip()
}

func describe(v *wire.View) string {
	text := fmt.Sprintf("view %x.%d", v.Cluster>>48, v.Epoch)
	for _, member := range v.Members {
		text += fmt.Sprintf(" %s/%x", member.Name, member.Incarnation>>52)
	}
	return text + fmt.Sprintf(", %d seeds %v", v.Seeds.Expect, v.Seeds.Names)
}
