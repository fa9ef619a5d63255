package sim

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A storm is a random mix of faults. Each rate is "one in so many", and zero turns it off.
type storm struct {
	raging  bool
	faults  []fault
	calm    time.Duration // The longest time between faults.
	absence time.Duration // The longest time that a node stays down.

	slow, loss, echoes int // Of messages.
	resets             int // Of writes to a connection.
	rumours            int // Of the living, whom gossip reports dead.
	tears              int // Of writes to disk.
	strikes            int // Of votes, acceptances and installs, which a fault follows at once.
}

// A fault happens to a node, which may be down.
type fault func(w *world, n *node)

var stormFaults = []fault{
	crash, bounce, closeDown, pause, suspend, cutLink, deafen, mute, isolate, split, split, breakDisk, loseDisk, reconfigure, evict,
	readdress,
}

// rage throws a storm at the cluster, then repairs everything.
func (w *world) rage(span time.Duration, extra ...fault) {
	r := w.rand
	w.storm = storm{
		raging: true, faults: append([]fault{healAll}, extra...),
		calm: pick(r, w.lease/2, w.lease, 3*w.lease), absence: pick(r, w.lease/10, w.lease, 4*w.lease),
		slow: pick(r, 0, 3, 10, 100), loss: pick(r, 0, 0, 5, 50), echoes: pick(r, 0, 10, 100),
		resets: pick(r, 0, 5, 30), rumours: pick(r, 0, 4), tears: pick(r, 0, 0, 10), strikes: pick(r, 0, 2, 6),
	}
	for _, f := range stormFaults {
		if w.oneIn(2) {
			w.storm.faults = append(w.storm.faults, f)
		}
	}
	for end := w.now + span; w.now < end; {
		w.run(w.upTo(w.storm.calm))
		pick(r, w.storm.faults...)(w, w.anyNode())
		w.faultGuests()
		for _, n := range w.nodes {
			if n.proc == nil {
				w.after(w.upTo(w.storm.absence), n.start)
			}
		}
	}
	w.storm = storm{}
	w.heal()
	for _, n := range w.nodes {
		n.diskBroken = 0
	}
}

// strike may aim calls or a fault at the moment when a node has just changed its state.
func (w *world) strike(n *node) {
	if w.oneIn(2 * w.size) {
		w.volley()
	}
	if w.oneIn(w.storm.strikes) {
		f := pick(w.rand, w.storm.faults...)
		if w.oneIn(3) {
			n = w.anyNode()
		}
		w.after(w.upTo(pick(w.rand, 0, w.latency)), func() {
			if w.storm.raging {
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
	if w.storm.raging && !w.clocksReset && !w.keepsDisks && w.oneIn(10) {
		n.wipe()
	}
}

// readdress is DHCP giving a machine another address, which a running process learns with its next hints.
func readdress(w *world, n *node) {
	if w.rostered {
		return // An instance keeps its address.
	}
	n.move()
	w.logf(n, "now has the address %s", n.addr)
	for _, other := range w.nodes {
		if p := other.proc; p != nil {
			p.hangUp(n)
		}
	}
	w.gossip()
}

func bounce(w *world, n *node) {
	crash(w, n)
	n.start()
}

func closeDown(w *world, n *node) {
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

func deafen(w *world, n *node) {
	w.logf(n, "receives nothing")
	for _, other := range w.nodes {
		w.cut(other, n)
	}
}

func mute(w *world, n *node) {
	w.logf(n, "sends nothing")
	for _, other := range w.nodes {
		w.cut(n, other)
	}
}

func isolate(w *world, n *node) {
	deafen(w, n)
	mute(w, n)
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
	bounce(w, first)
}

// recoverRashly is an operator who vouches for what is not so.
func recoverRashly(_ *world, n *node) {
	if n.proc != nil {
		n.proc.recover()
	}
}
