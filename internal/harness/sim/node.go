package sim

import (
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/membership"
)

// A node is a machine, on which one process after another runs under the same name.
type node struct {
	leasedTill time.Duration // leasedTill is the latest end of any lease that the node has had.

	w        *world
	id       int
	name     string
	addr     string
	pinned   string // pinned, if set, is the address that it advertises, whichever address it has.
	config   membership.Config
	drift    time.Duration // drift is the error of its clock's rate, in parts per million.
	retired  bool          // retired says that it is permanently gone.
	proc     *process      // proc is nil while the node is down.
	instance *instance     // instance is nil unless a platform runs the node.

	near        *node         // near is, for a guest, the member whose part of the network it shares.
	cutOffUntil time.Duration // cutOffUntil is, for a guest, the time until which it reaches nobody.

	durable    bool          // durable says that it has a DataDir.
	saved      *wire.State   // saved is the state in the DataDir.
	diskBroken time.Duration // diskBroken is the time until which writes fail.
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

// alias returns a second address of the node, such as a balancer's, which it does not advertise.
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
