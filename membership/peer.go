package membership

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A peer is an address that the node pings, and what the node knows of the process there.
type peer struct {
	addr   string
	status *wire.Status // It is nil until the peer has sent a message.
	alias  bool         // Whoever answers at this address advertises another.
	source source       // Why the node keeps in touch with the address.
	buried bool         // Gossip has lately given the address up for dead.

	// Incarnations and cluster ids have no order in time, so a status counts only while the peer is heard, which
	// means that it answers recent pings.
	heard     bool
	answered  wire.Time // When its latest answer came.
	echoed    wire.Time // When the ping that it answered was sent.
	asked     wire.Time // When the first unanswered ping was sent, or wire.Never.
	pinged    wire.Time // When the latest ping was sent.
	roundTrip time.Duration
	due       bool // It is to be pinged at once.

	stream  stream
	retried wire.Time // When the latest ping was sent as a datagram alone.

	needed wire.Time // When it last had a source or sent a message.
	sought wire.Time // When it was added, or when an earlier process at the address last answered.
	wrote  wire.Time // When its latest message came.

	connected wire.Time   // When the latest connection to it was made.
	fault     *wire.Fault // Why the latest attempt to connect failed, or nil.
	faulted   wire.Time   // When that was.
	warned    bool        // Its trouble has been logged.

	// Until otherVersion, a node with another wire version may be granting locks at this address. Such a node
	// takes no part in the counting of seeds, so no cluster is founded before then.
	otherVersion wire.Time
}

// A source is a set of reasons to keep in touch with an address.
type source uint8

const (
	fromJoin   source = 1 << iota // Join or Discover leads to it.
	fromGossip                    // Gossip believes that a node is there.
	fromView                      // The newest view has it, or DataDir does.
	fromRoster                    // The last roster lists it.
)

func (p *peer) setSource(s source, applies bool) {
	if p.source &^= s; applies {
		p.source |= s
	}
}

// lacks reports whether the peer should be told of a view, which may be nil.
func (p *peer) lacks(v *wire.View) bool {
	switch s := p.status; {
	case v == nil:
		return false
	case s == nil:
		return p.source&fromView != 0
	case s.Phase == wire.Joined:
		return s.View.Cluster == v.Cluster && s.View.Epoch < v.Epoch
	default:
		return v.Index(s.Incarnation) >= 0
	}
}

// failedWith reports whether the peer is not heard, and connections to it have just failed in the given way.
func (p *peer) failedWith(kind wire.FaultKind, now wire.Time) bool {
	return !p.heard && p.fault != nil && p.fault.Kind == kind && now < p.faulted+faultLasts
}

// replaced reports whether the latest attempt to connect showed that the process which last wrote from this
// address is gone: the port is closed, or something else answers there.
func (p *peer) replaced() bool {
	return p.fault != nil && (p.fault.Vacant || p.fault.Kind != wire.Unreachable && p.fault.Kind != wire.Local)
}
