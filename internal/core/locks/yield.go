package locks

import (
	"time"

	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// contestSpan defines a contested name: one that arrives from a peer twice within this time.
	contestSpan = 5 * time.Millisecond
	// maxYield is the longest delay of a claim. A caller pays it in full only if the contest turns out to be over.
	maxYield = time.Millisecond
)

// A yielder keeps one caller from monopolizing a contested name. A caller that locks a cached name in a loop never blocks.
// It can therefore keep the thread that would deliver a peer's request off the processor, and take thousands of turns
// meanwhile. So the yielder delays the claim for that caller's second turn, once, until the peer's request has come. No
// safety property depends on it.
//
// Its invariant is that timer runs while delayed is not nil.
type yielder struct {
	*env
	table *table

	receiving bool // receiving is true while the machine handles a peer's messages.

	name      string    // name is the latest name that arrived from a peer.
	arrived   wire.Time // arrived is when it did.
	contested bool      // contested is true if the name is contested, and no caller has yielded since it arrived.
	// sent is the node's count of sent messages when the name arrived. The name is still here while the count stays the same.
	sent uint64

	delayed *lock // delayed is the lock at which the scheduler must make no claim, or nil.
	timer   *timers.Timer
}

// noteGrant records a grant. Readers that share one arrival count once.
func (y *yielder) noteGrant(r *Request) {
	if !y.receiving || y.delayed != nil || y.stillHas(r.name) {
		return
	}
	y.contested = y.name == r.name && y.arrivedLately()
	y.name, y.arrived, y.sent = r.name, y.now, y.meter.Sent
}

// stillHas reports whether name is the latest to arrive, and cannot have left the node since.
func (y *yielder) stillHas(name string) bool { return y.name == name && y.sent == y.meter.Sent }

func (y *yielder) arrivedLately() bool { return y.now < y.arrived+contestSpan }

// consider delays the claim for a request that has just been queued, if the next turn is probably a peer's.
func (y *yielder) consider(r *Request) {
	if y.contested && y.isPeersTurn(r) && r.ticket.aloneAtLock() {
		y.mark("locks: a caller yields to a peer")
		y.contested, y.delayed, y.timer = false, r.ticket.lock, y.timers.Start(y.now+maxYield, y.resume)
	}
}

func (y *yielder) isPeersTurn(r *Request) bool {
	return !y.cfg.NoYield && r.limit() == 0 && y.stillHas(r.name) && y.arrivedLately()
}

// aloneAtLock reports whether a ticket is first in the queue of a lock that has no holder.
func (t *ticket) aloneAtLock() bool {
	return t.lock != nil && t.lock.waiters.first == t && t.lock.holders.first == nil
}

// peerWasAnswered reports whether a claim is delayed although the node has since sent a message.
func (y *yielder) peerWasAnswered() bool { return y.delayed != nil && y.sent != y.meter.Sent }

// resume ends the delay.
func (y *yielder) resume() {
	y.timers.Stop(y.timer)
	if y.delayed != nil && !y.delayed.idle() {
		y.table.markDirty(y.delayed)
	}
	y.delayed = nil
}
