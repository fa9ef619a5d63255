package mutex

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

const (
	contestSpan  = 5 * time.Millisecond // A name that comes from a peer twice within this time is contested.
	courtesyWait = time.Millisecond     // The most that a caller pays when the contest turns out to be over.
)

// A courtesy keeps a caller from hogging a contested name. One that locks a cached name in a loop never
// blocks, so it can keep from the processor the very thread that brings a peer's request, and take
// thousands of turns meanwhile. So before its second turn it waits a moment for that request, once.
// No promise depends on this.
type courtesy struct {
	receiving bool // The current step handles a peer's messages.

	name      string // The latest to come from a peer,
	came      wire.Time
	contested bool
	sent      uint64        // and the node's count of messages then. While that stays, so has the name.
	passed    chan struct{} // If not nil, to be closed once the count moves.
}

// noteGrant records a wait that ends in a grant. Readers who share one arrival count once.
func (n *Node) noteGrant(name string) {
	c, sent := &n.courtesy, n.locks.Sent()
	if !c.receiving || c.passed != nil || c.name == name && c.sent == sent {
		return
	}
	c.contested = c.name == name && n.stepTime < c.came+contestSpan
	c.name, c.came, c.sent = name, n.stepTime, sent
}

// giveWay interrupts a step that is about to ask for name, if the turn is probably a peer's.
func (n *Node) giveWay(name string) {
	c := &n.courtesy
	if !c.contested || c.name != name || c.sent != n.locks.Sent() || n.stepTime >= c.came+contestSpan || n.locks.Busy(name) {
		return
	}
	passed := make(chan struct{})
	c.contested, c.passed = false, passed
	n.exit()
	select {
	case <-passed:
	case <-time.After(courtesyWait):
	}
	n.enter()
	if c.passed == passed {
		c.passed = nil
	}
}

// endCourtesy lets a caller that gave way go on, once the node has answered a peer.
func (n *Node) endCourtesy() {
	c := &n.courtesy
	if c.receiving = false; c.passed != nil && c.sent != n.locks.Sent() {
		close(c.passed)
		c.passed = nil
	}
}
