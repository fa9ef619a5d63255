package membership

import (
	"math/rand/v2"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// Config describes a node to its Machine.
type Config struct {
	Name, Addr   string
	Expect       int // How many seeds the cluster should have. It is zero if this node is no seed.
	Algorithm    wire.Algorithm
	Lease        time.Duration
	RecoverAfter time.Duration // Zero means never.
	Roster       bool          // The node asks for lists in Step.Read, and they take the place of Expect.
	Disk         bool          // The node has a DataDir, and asks for writes in Step.Save.

	Rand  *rand.Rand
	Wall  func() int64 // Nanoseconds since 1970. Only the choice of a fence base depends on it.
	Marks algo.Marks
}

// An env is what all parts of a Machine share: the settings, the time, and the output of the current step.
type env struct {
	schedule
	cfg    Config
	timing timing       // From the lease of the node's view, or from its own setting if it is in none.
	status *wire.Status // What the node says of itself. It is replaced, never changed.
	newest *wire.View   // The newest view that the node knows of, even if it has left it. It is nil at first.
	out    wire.Step
	serial uint64 // The serial number of the latest datagram that the node has sent.
}

// send queues a message for a peer on its stream, and also as a datagram if the stream is slow (rule L7).
func (e *env) send(p *peer, c wire.Control) {
	e.queue(p, c)
	if p.stream.slow() {
		e.sendDatagram(p, c)
	}
}

func (e *env) sendDatagram(p *peer, c wire.Control) {
	e.serial++
	c.Serial = e.serial
	e.queue(p, c)
}

// sendPong answers a ping in the way that it came, so that its sender learns how well each way works.
func (e *env) sendPong(p *peer, ping *wire.Control, ack bool) {
	if pong := (wire.Control{Kind: wire.Pong, Ack: ack, Echo: ping.Echo}); ping.IsDatagram() {
		e.sendDatagram(p, pong)
	} else {
		e.queue(p, pong)
	}
}

// queue adds the node's status to a message, and the newest view if the peer lacks it.
func (e *env) queue(p *peer, c wire.Control) {
	c.From = e.status
	if p.lacks(e.newest) {
		c.View = e.newest
	}
	e.out.Send = append(e.out.Send, wire.Outgoing{To: p.addr, Control: c})
}

func (e *env) emit(kind wire.EventKind, detail string) {
	e.out.Events = append(e.out.Events, wire.Event{Kind: kind, View: e.newest, Detail: detail})
}

func (e *env) randomID() uint64 { return max(e.cfg.Rand.Uint64(), 1) }
