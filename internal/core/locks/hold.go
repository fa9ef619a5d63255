package locks

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// Holder returns the request that has name exclusively, lost or not, or nil. It may have others too.
func (m *Machine) Holder(name string) *Request {
	l := m.table.find(lockKey(name))
	if l == nil || l.holders.first == nil {
		return nil
	}
	t := l.holders.first
	if r := t.request; t.mode == algo.Exclusive && (r.State() == Held || r.State() == Lost) {
		return r
	}
	return nil
}

// Holds returns the requests that are Held.
func (m *Machine) Holds() []*Request {
	var holds []*Request
	for _, r := range m.requests() {
		if r.State() == Held {
			holds = append(holds, r)
		}
	}
	return holds
}

// ExpireAt ends a hold at the given time, in place of any earlier limit. It frees the local queue too.
func (m *Machine) ExpireAt(r *Request, at wire.Time) {
	if r.State() != Held {
		return
	}
	r.expires.Store(int64(max(at, 1)))
	m.arm(r, at, func() {
		m.cfg.Marks.Hit("locks: a hold expires")
		m.endHold(r, Expired)
		m.letGo(r)
	})
	m.timers.fire(m.now)
	m.settle()
}

// Evict ends every hold and frees the local queues, and returns how many holds that was. The names
// of valid holds stay taken for as long as those were certain, which is less than a lease.
func (m *Machine) Evict() int {
	count := 0
	for _, r := range m.requests() {
		switch r.State() {
		case Held:
			m.cfg.Marks.Hit("locks: a hold is evicted")
			m.Promise(r)
			m.endHold(r, Evicted)
			m.letGo(r)
			count++
		case Lost:
			m.dropTickets(r)
			count++
		}
	}
	m.settle()
	return count
}

// Certain returns the time up to which a hold is certain as of the latest Advance, or zero.
func (m *Machine) Certain(r *Request) wire.Time { return r.Certain(m.standing) }

// Promise returns the time up to which a hold is certain, or zero, and keeps its names taken until
// then even if it is released. It is for a holder that cannot be told of the end at once.
func (m *Machine) Promise(r *Request) wire.Time {
	until := r.Certain(m.standing)
	if until != 0 {
		x := r.extras()
		x.promised = max(x.promised, until)
	}
	return until
}

// Redeem cancels what Promise or Evict has promised, because the holder is known to have stopped.
func (m *Machine) Redeem(r *Request) {
	if r.more == nil {
		return
	}
	r.more.promised = 0
	if r.lingers() && r.firstTicket() != nil {
		m.letGo(r)
		m.settle()
	}
}

// Owed returns the time before which the node must not give up its lease, because somebody may still
// count on a hold. It may be in the past.
func (m *Machine) Owed() wire.Time {
	until := m.quiet
	for _, r := range m.requests() {
		if r.more != nil {
			until = max(until, r.more.promised)
		}
	}
	return until
}

// tellHolders lets the holders of a lock know if somebody waits for them.
func (l *lock) tellHolders() {
	head := l.waiters.first
	if !l.untold || !l.contended && (head == nil || !l.keepsOut(head.mode)) {
		return
	}
	l.untold = false
	// Those who came last have yet to learn it, and there may be very many readers before them.
	for t := l.holders.last; t != nil && !t.request.wanted; t = t.prev {
		if r := t.request; r.State() == Held {
			r.wanted = true
			r.changed()
		}
	}
}

// endHold tells a holder that its hold is over. That comes before anything that frees its names.
func (m *Machine) endHold(r *Request, why State) {
	m.stats.Held--
	m.disarm(r)
	if why == Released {
		m.traceHold(Unlocked, r)
	} else {
		m.stats.Losses++
		m.traceHold(Forfeited, r)
	}
	r.set(why)
}

// lose ends a hold with its lease. Its tickets no longer back a claim, but stay in their lines.
func (m *Machine) lose(r *Request) {
	m.endHold(r, Lost)
	for t := range r.tickets() {
		t.place = stale
		t.lock.valid--
		m.touch(t.lock)
	}
}

// letGo frees the names of a hold that has ended, once it need keep them no longer.
func (m *Machine) letGo(r *Request) {
	if x := r.more; x != nil && m.now < max(x.windowEnd, x.promised) {
		m.cfg.Marks.Hit("locks: a name is kept after its hold")
		m.arm(r, max(x.windowEnd, x.promised), func() { m.dropTickets(r) })
		return
	}
	m.disarm(r)
	m.dropTickets(r)
}

// lingers reports whether a request that has tickets is only keeping its names after its end.
func (r *Request) lingers() bool { return r.State() > Lost }
