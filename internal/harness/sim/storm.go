package sim

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A storm is a period of random faults.
type storm struct {
	active      bool
	faults      []fault
	maxGap      time.Duration // maxGap is the longest time between faults.
	maxDowntime time.Duration // maxDowntime is the longest time for which a node stays down.

	// Each of these rates means "one in this many", and zero turns it off.
	slow, loss, duplicates int // These are the rates at which messages are delayed, lost and repeated.
	resets                 int // resets is the rate at which a write breaks its connection.
	falseDeaths            int // falseDeaths is the rate at which gossip reports a live node as dead.
	tornWrites             int // tornWrites is the rate at which a crash interrupts a write to disk.
	timedFaults            int // timedFaults is the rate at which a fault directly follows a vote, an acceptance or a new view.
}

// A fault happens to a node, which may be down.
type fault func(w *world, n *node)

var stormFaults = []fault{
	crash, restart, closeNode, pause, suspend, cutLink, dropIncoming, dropOutgoing, isolate, split, split, breakDisk, loseDisk, reconfigure, evict,
	readdress, slowStreams, blockStreams,
}

// runStorm runs a storm for the given time, and then repairs the network and the disks.
func (w *world) runStorm(span time.Duration, extra ...fault) {
	r := w.rand
	w.storm = storm{
		active: true, faults: append([]fault{healAll}, extra...),
		maxGap: pick(r, w.lease/2, w.lease, 3*w.lease), maxDowntime: pick(r, w.lease/10, w.lease, 4*w.lease),
		slow: pick(r, 0, 3, 10, 100), loss: pick(r, 0, 0, 5, 50), duplicates: pick(r, 0, 10, 100),
		resets: pick(r, 0, 5, 30), falseDeaths: pick(r, 0, 4), tornWrites: pick(r, 0, 0, 10), timedFaults: pick(r, 0, 2, 6),
	}
	for _, f := range stormFaults {
		if w.oneIn(2) {
			w.storm.faults = append(w.storm.faults, f)
		}
	}
	for end := w.now + span; w.now < end; {
		w.run(w.upTo(w.storm.maxGap))
		pick(r, w.storm.faults...)(w, w.anyNode())
		w.faultGuests()
		for _, n := range w.nodes {
			if n.proc == nil {
				w.after(w.upTo(w.storm.maxDowntime), n.start)
			}
		}
	}
	w.storm = storm{}
	w.heal()
	for _, n := range w.nodes {
		n.diskBroken = 0
	}
}

// atTransition is called when a node has just changed its state. It may start a burst of calls, or a fault.
func (w *world) atTransition(n *node) {
	if w.oneIn(2 * w.size) {
		w.burst()
	}
	if w.oneIn(w.storm.timedFaults) {
		f := pick(w.rand, w.storm.faults...)
		if w.oneIn(3) {
			n = w.anyNode()
		}
		w.after(w.upTo(pick(w.rand, 0, w.latency)), func() {
			if w.storm.active {
				f(w, n)
			}
		})
	}
}

func healAll(w *world, _ *node) { w.heal() }

func crash(w *world, n *node) {
	n.crash()
	if w.oneIn(4) {
		n.move()
	}
	if w.storm.active && !w.clocksReset && !w.keepsDisks && w.oneIn(10) {
		n.wipe()
	}
}

// readdress gives a machine another address, as DHCP might. A running process learns of it with its next hints.
func readdress(w *world, n *node) {
	if w.rostered {
		return // An instance keeps its address.
	}
	n.move()
	w.logf(n, "now has the address %s", n.addr)
	for _, other := range w.nodes {
		if p := other.proc; p != nil {
			p.disconnect(n)
		}
	}
	w.gossip()
}

func restart(w *world, n *node) {
	crash(w, n)
	n.start()
}

func closeNode(w *world, n *node) {
	if n.proc != nil {
		n.proc.close(w.upTo(pick(w.rand, 0, w.latency, w.lease)))
	}
}

func pause(w *world, n *node) {
	if n.proc != nil {
		n.proc.pause(w.upTo(3 * w.lease))
	}
}

// suspend is a pause that the process's timers do not notice.
func suspend(w *world, n *node) {
	if pause(w, n); n.proc != nil {
		n.proc.lateness = w.upTo(w.lease / 8)
		n.proc.alert = max(n.proc.alert, n.proc.resumes+w.lease/4)
	}
}

func cutLink(w *world, n *node) {
	other := w.anyNode()
	both := !w.oneIn(3)
	w.logf(n, "loses its link to %s, both ways: %v", other.name, both)
	if w.cut(n, other); both {
		w.cut(other, n)
	}
}

func dropIncoming(w *world, n *node) {
	w.logf(n, "receives nothing")
	for _, other := range w.nodes {
		w.cut(other, n)
	}
}

func dropOutgoing(w *world, n *node) {
	w.logf(n, "sends nothing")
	for _, other := range w.nodes {
		w.cut(n, other)
	}
}

func isolate(w *world, n *node) {
	dropIncoming(w, n)
	dropOutgoing(w, n)
}

func split(w *world, _ *node) {
	side := algo.Set(w.rand.Uint64()) & algo.Everyone(w.size)
	w.logf(nil, "the network splits off %09b", side)
	clear(w.net.cut)
	for _, a := range w.nodes {
		for _, b := range w.nodes {
			if side.Has(a.id) != side.Has(b.id) {
				w.cut(a, b)
			}
		}
	}
}

// reconfigure changes what nodes will ask for when they next start.
func reconfigure(w *world, first *node) {
	lease := max(pick(w.rand, w.lease, w.lease/3), wire.MinLease)
	algorithm := pick(w.rand, wire.RicartAgrawala, wire.TokenRing)
	for _, n := range w.nodes {
		n.config.Lease, n.config.Algorithm = lease, algorithm
	}
	restart(w, first)
}

// recoverWrongly calls Recover although the missing nodes may be alive.
func recoverWrongly(_ *world, n *node) {
	if n.proc != nil {
		n.proc.recover()
	}
}
