package locks

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// An EventKind says what an Event is about.
type EventKind uint8

// The kinds of Event.
const (
	Installed EventKind = iota // A view's algorithm has started, and Lamport time with it.
	Sent                       // Peer, Name and Message.
	Received                   // Peer, Name and Message. The sender and Message.Time match it to its Sent.
	Granted                    // Name, Mode and Fence, once for each name of the hold.
	Unlocked                   // The same.
	HoldEnded                  // The same: the hold was lost, expired or was evicted.
)

// An Event is one step of the protocol.
type Event struct {
	Kind    EventKind
	At      wire.Time
	Lamport uint64
	View    *wire.View // Never nil.
	Self    int
	Peer    int
	Name    string // A key: see ParseKey.
	Mode    algo.Mode
	Fence   int64
	Message algo.Message
}

func (m *Machine) trace(e Event) {
	if m.cfg.Trace != nil {
		e.At, e.Lamport, e.View, e.Self = m.now, m.clock.Now(), m.view, m.self
		m.cfg.Trace(e)
	}
}

func (m *Machine) traceHold(kind EventKind, r *Request) {
	if m.cfg.Trace == nil {
		return
	}
	for t := range r.tickets() {
		m.trace(Event{Kind: kind, Name: t.lock.key, Mode: t.mode, Fence: r.fence})
	}
}
