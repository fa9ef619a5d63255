package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/wire"
)

// A network knows who has which address, and which links are down.
type network struct {
	owners    map[string]*node
	vacant    []string
	issued    int
	cut       []algo.Set // cut has, for each node, the nodes that its packets do not reach.
	gossiping bool       // gossiping says that new hints are on their way.
	controls  int        // controls counts the control messages that were sent.

	streamTrouble
}

func newNetwork(size int) network {
	return network{owners: map[string]*node{}, cut: make([]algo.Set, size)}
}

func (net *network) passes(from, to *node) bool { return !net.cut[from.id].Has(to.id) }

func (net *network) links(a, b *node) bool { return net.passes(a, b) && net.passes(b, a) }

func (w *world) cut(from, to *node) {
	if from != to {
		w.net.cut[from.id] = w.net.cut[from.id].With(to.id)
		w.gossip()
	}
}

func (w *world) heal() {
	w.logf(nil, "the network heals")
	clear(w.net.cut)
	w.net.streamTrouble = streamTrouble{}
	w.gossip()
}

// maxDelayLeases is how many leases a message or its duplicate may take in a storm.
const maxDelayLeases = 3

// delay returns how long one message takes.
func (w *world) delay() time.Duration {
	if w.oneIn(w.storm.slow) {
		return w.upTo(pick(w.rand, w.lease/10, w.lease/2, maxDelayLeases*w.lease))
	}
	return w.latency/2 + w.upTo(w.latency/2)
}

// sendControl sends a message that may be lost, repeated or overtaken, even by a message of a later process.
func (w *world) sendControl(from *process, out *wire.Outgoing) {
	w.net.controls++
	to := w.net.owners[out.To]
	if out.IsDatagram() {
		w.sendDatagram(from, to, out.Control)
		return
	}
	from.connect(out.To, to)
	if to == nil || to.proc == nil || !w.net.streamPasses(from.node, to) || w.oneIn(w.storm.loss) {
		return
	}
	if w.encode {
		out.Control = must(codec.DecodeControl(codec.EncodeControl(out.Control)))
	}
	w.events.push(w.now+w.streamDelay(from.node, to), event{to: to.proc, control: &out.Control})
	if w.oneIn(w.storm.duplicates) {
		w.after(w.upTo(maxDelayLeases*w.lease), func() {
			if to.proc != nil {
				w.events.push(w.now, event{to: to.proc, control: &out.Control})
			}
		})
	}
}

// connect tells a process what its transport would: that the connection to an address has been made, has been refused
// or has timed out. Whether messages arrive is decided separately.
func (p *process) connect(addr string, to *node) {
	w := p.w
	if linked, tried := p.connected[addr]; tried && (linked == nil || !linked.dead) {
		return
	}
	p.connected[addr] = nil
	reached := to != nil && w.net.connects(p.node, to)
	if reached && to.proc != nil && w.now >= to.proc.resumes {
		p.connected[addr] = to.proc
		p.later(0, func() {
			p.members.Meet(p.clock(), addr)
			p.stepMembers()
		})
		return
	}
	fault, after := wire.Fault{Detail: "no answer"}, w.lease/2
	if reached && to.proc == nil && !w.silentWhenDown {
		fault, after = wire.Fault{Vacant: true, Detail: "connection refused"}, w.latency
	}
	p.later(after, func() {
		if linked, tried := p.connected[addr]; tried && linked == nil {
			delete(p.connected, addr)
			p.members.Fail(p.clock(), addr, fault)
			p.stepMembers()
		}
	})
}

// gossip stands in for discovery: a while after anything has changed, every process gets new hints.
func (w *world) gossip() {
	if w.net.gossiping {
		return
	}
	w.net.gossiping = true
	w.after(w.upTo(min(w.lease/20, 100*time.Millisecond)), func() {
		w.net.gossiping = false
		w.refreshGuestLookups()
		for _, n := range w.nodes {
			if p := n.proc; p != nil {
				p.later(0, func() {
					p.members.Discover(p.clock(), w.hints(n))
					p.stepMembers()
				})
			}
		}
	})
}

// hints returns what discovery would tell a node. It is right about who can be reached by any path, except that in a
// storm it also reports some live nodes as dead.
func (w *world) hints(n *node) wire.Hints {
	h := wire.Hints{Self: cmp.Or(n.pinned, n.addr)}
	if n.config.Roster {
		if w.joinsOne {
			return h // The node must find its peers through the roster alone.
		}
	} else if !w.joinsOne {
		for _, other := range w.nodes {
			if !other.retired || other.id < w.expect {
				h.JoinAddrs = append(h.JoinAddrs, other.addr)
			}
		}
	} else if seed := slices.IndexFunc(w.nodes, func(n *node) bool { return !n.retired }); seed >= 0 {
		h.JoinAddrs = []string{w.nodes[seed].alias()}
	}
	for _, addr := range h.JoinAddrs {
		if addr != n.addr {
			h.Entries = append(h.Entries, wire.JoinEntry{Text: addr, Addrs: []string{addr}, Hosts: 1})
		}
	}
	found := []*node{n}
	for i := 0; i < len(found); i++ {
		for _, other := range w.nodes {
			if other.proc != nil && w.net.links(found[i], other) && !slices.Contains(found, other) {
				found = append(found, other)
			}
		}
	}
	for _, other := range w.nodes {
		if slices.Contains(found, other) && !w.oneIn(w.storm.falseDeaths) {
			h.Alive = append(h.Alive, other.addr)
		} else if w.storm.active {
			h.Dead = append(h.Dead, other.addr)
		}
	}
	return h
}
