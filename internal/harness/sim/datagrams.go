package sim

import (
	"math/rand/v2"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/wire"
)

// maxReplayLeases is how many leases later a datagram may arrive again in a storm.
const maxReplayLeases = 10

// A streamTrouble holds the faults between members that hit streams and datagrams differently.
type streamTrouble struct {
	slow      algo.Set      // slow has the nodes whose streams are late in both directions, as in a busy program.
	slowBy    time.Duration // slowBy is the longest that a message takes on such a stream.
	blocked   algo.Set      // blocked has the nodes whose streams pass nothing.
	lossOneIn int           // lossOneIn is the rate at which datagrams are lost. Zero loses none.

	recorded  []datagram // recorded has the datagrams that have arrived while recording was set.
	recording bool
	withheld  algo.Set // withheld has the nodes whose incoming datagrams are recorded, and not delivered.
}

// A datagram is a control on its way to a node.
type datagram struct {
	to      *node
	control wire.Control
}

func (net *network) streamPasses(from, to *node) bool {
	return net.passes(from, to) && !net.blocked.Has(from.id) && !net.blocked.Has(to.id)
}

func (net *network) connects(a, b *node) bool { return net.streamPasses(a, b) && net.passes(b, a) }

// streamDelay returns how long a message takes on a stream between two members.
func (w *world) streamDelay(from, to *node) time.Duration {
	if w.net.slow.Has(from.id) || w.net.slow.Has(to.id) {
		return w.net.slowBy/2 + w.upTo(w.net.slowBy/2)
	}
	return w.delay()
}

// sendDatagram sends a control that may be lost, overtaken, or replayed much later. It reaches whichever process is at
// the address, although a real one could not open a datagram that was sealed for an earlier process.
func (w *world) sendDatagram(from *process, to *node, c wire.Control) {
	if w.noDatagrams || to == nil || !w.net.passes(from.node, to) || w.oneIn(w.storm.loss) || w.oneIn(w.net.lossOneIn) {
		return
	}
	if w.encode {
		c = must(codec.DecodeDatagram(codec.EncodeControl(c)))
	}
	d := &datagram{to, c}
	if w.net.recording {
		w.net.recorded = append(w.net.recorded, *d)
	}
	if !w.net.withheld.Has(to.id) {
		w.deliver(d, w.delay())
	}
	if w.oneIn(w.storm.duplicates) {
		w.after(w.upTo(pick(w.rand, w.lease, maxReplayLeases*w.lease)), func() { w.deliver(d, 0) })
	}
}

func (w *world) deliver(d *datagram, delay time.Duration) {
	if d.to.proc != nil {
		w.events.push(w.now+delay, event{to: d.to.proc, control: &d.control})
	}
}

func slowStreams(w *world, n *node) {
	w.net.slow, w.net.slowBy = w.net.slow.With(n.id), pick(w.rand, w.lease/4, w.lease/2, w.lease*3/2)
	w.logf(n, "has streams that take up to %v", w.net.slowBy)
}

func blockStreams(w *world, n *node) {
	w.logf(n, "has streams that pass nothing")
	w.net.blocked = w.net.blocked.With(n.id)
}

// withDatagrams opens UDP. It leaves guests out, since their streams are not among those that these stories disturb.
func withDatagrams(p *plan, _ *rand.Rand) { p.noDatagrams, p.numGuests = false, 0 }

var datagramStories = []story{
	{name: "slow streams", minNodes: 2, script: runSlowStreams, adjust: withDatagrams},
	{name: "replayed datagrams", minNodes: 3, script: runReplayedDatagrams, adjust: withDatagrams},
}

var blockedStreamsStory = story{name: "blocked streams", minNodes: 3, script: runBlockedStreams, adjust: withDatagrams}

// runSlowStreams makes the streams of one member slow, and loses some datagrams. Nobody may lose a hold (rule L7).
func runSlowStreams(w *world) {
	w.form()
	tenures := w.tenures()
	slowStreams(w, w.anyNode())
	w.net.lossOneIn = pick(w.rand, 0, 10)
	w.run(5 * w.lease)
	w.heal()
	w.run(2 * w.lease)
	w.checkKept(tenures, nil)
	w.mustHeal()
}

// runReplayedDatagrams cuts off a member that has been relying on datagrams, and plays old datagrams to all nodes. Those
// are either replays, or pongs that were held up on the way. Neither may keep the member's lease, or delay its drop (rule L8).
func runReplayedDatagrams(w *world) {
	w.form()
	victim := w.anyVictim()
	w.net.recording, w.net.blocked = true, algo.Set(0).With(victim.id)
	w.run(w.lease)
	limit, heldUp := w.lease+w.lease/4, w.oneIn(2)
	if heldUp {
		w.net.recorded, w.net.withheld = nil, w.net.blocked
		w.run(w.lease / 2)
		limit += w.lease / 2
	}
	isolate(w, victim)
	w.net.recording = false
	leaseEnds := w.now + w.lease + w.lease/100
	for i := range w.net.recorded {
		if d := &w.net.recorded[i]; !heldUp || d.to == victim {
			w.deliver(d, 2*w.lease*time.Duration(i)/time.Duration(len(w.net.recorded)))
		}
	}
	others := algo.Everyone(w.size).Without(victim.id)
	if !w.runUntil(limit, func() bool { return w.settledAs(others) }) {
		w.fail("progress", "%s was not dropped within %v\n%s", victim.name, limit, w.statusReport())
	}
	if w.run(w.lease); victim.leasedTill > leaseEnds {
		w.fail("exclusion", "old datagrams extended the lease of %s by %v", victim.name, victim.leasedTill-leaseEnds)
	}
	w.mustHealAfterRepair()
}

// runBlockedStreams blocks the streams of one member for good, while its datagrams pass. It must keep its holds at first,
// and then be dropped and stay out, since it can take no lock message (rule L8).
func runBlockedStreams(w *world) {
	w.idle = true
	w.form()
	victim, tenures := w.anyVictim(), w.tenures()
	blockStreams(w, victim)
	w.run(10 * w.lease)
	w.checkKept(tenures, nil)
	w.run(7 * w.lease)
	views := w.views.count
	if w.run(10 * w.lease); !w.settledAs(algo.Everyone(w.size).Without(victim.id)) || w.views.count != views {
		w.fail("progress", "%s has no stream, but was not dropped for good\n%s", victim.name, w.statusReport())
	}
	w.checkKept(tenures, victim)
	w.idle = false
	w.mustHealAfterRepair()
}

func (w *world) mustHealAfterRepair() {
	w.heal()
	w.mustHeal()
}
