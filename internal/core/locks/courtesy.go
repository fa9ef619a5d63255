package locks

import (
	"time"

	"github.com/peerlock/peerlock/internal/core/agenda"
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
	receiving bool // The current input is a peer's messages.

	name      string // The latest to come from a peer,
	came      wire.Time
	contested bool
	sent      uint64 // and the node's count of messages then. While that stays, so has the name.

	waits *lock // Where no claim is made for the moment, or nil.
	timer *agenda.Timer
}

// noteGrant records a wait that ends in a grant. Readers who share one arrival count once.
func (m *Machine) noteGrant(r *Request) {
	c, sent := &m.courtesy, m.meter.Sent
	if !c.receiving || c.waits != nil || c.name == r.name && c.sent == sent {
		return
	}
	c.contested = c.name == r.name && m.now < c.came+contestSpan
	c.name, c.came, c.sent = r.name, m.now, sent
}

// giveWay holds back the claim of a request that has just been queued, if the turn is probably a peer's.
func (m *Machine) giveWay(r *Request) {
	c, l := &m.courtesy, r.ticket.lock
	if !c.contested || m.cfg.NoYield || r.more != nil && r.more.limit > 0 || c.name != r.name || c.sent != m.meter.Sent || m.now >= c.came+contestSpan ||
		l == nil || l.waiters.first != &r.ticket || l.holders.first != nil {
		return
	}
	m.cfg.Marks.Hit("locks: a caller gives way to a peer")
	c.contested, c.waits, c.timer = false, l, m.timers.Start(m.now+courtesyWait, m.endCourtesy)
}

// endCourtesy lets a caller that gave way go on.
func (m *Machine) endCourtesy() {
	c := &m.courtesy
	m.timers.Stop(c.timer)
	if c.waits != nil && !c.waits.idle() {
		m.touch(c.waits)
	}
	c.waits = nil
}
