package locks

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// An EventKind says what an Event is about.
type EventKind uint8

// The kinds of Event. A hold has one event for each of its keys.
const (
	Installed EventKind = iota // The algorithm of a view has started, and Lamport time with it.
	Sent                       // The node sent Message about Name to Peer.
	Received                   // The node received Message about Name from Peer. Peer and Message.Time identify its Sent.
	Granted                    // A hold of Name began, with Mode and Fence.
	Unlocked                   // The holder released such a hold.
	HoldEnded                  // Such a hold was lost, expired or was evicted.
)

// An Event is one step of the protocol.
type Event struct {
	Kind    EventKind
	At      wire.Time
	Lamport uint64
	View    *wire.View // View is never nil.
	Self    int
	Peer    int
	Name    string // Name is a key, which ParseKey takes apart.
	Mode    algo.Mode
	Fence   int64
	Message algo.Message
}

func (e *env) trace(event Event) {
	if e.cfg.Trace != nil {
		event.At, event.Lamport, event.View, event.Self = e.now, e.clock.Now(), e.view, e.self
		e.cfg.Trace(event)
	}
}

func (e *env) traceMessage(kind EventKind, peer int, msg *algo.Message) {
	if e.cfg.Trace != nil {
		e.trace(Event{Kind: kind, Peer: peer, Name: msg.Name, Message: *msg})
	}
}
