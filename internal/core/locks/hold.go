package locks

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// Holder returns this process's request that has name exclusively, lost or not, or nil. It may have others too.
func (m *Machine) Holder(name string) *Request {
	l := m.table.find(lockKey(name))
	if l == nil || l.holders.first == nil {
		return nil
	}
	t := l.holders.first
	if r := t.request; t.mode == algo.Exclusive && r.guest() == nil && (r.State() == Held || r.State() == Lost) {
		return r
	}
	return nil
}

// ExpireAt ends a hold at the given time, in place of any earlier limit. It frees the local queue too.
func (m *Machine) ExpireAt(r *Request, at wire.Time) {
	if r.State() != Held {
		return
	}
	m.limit(r, at)
	m.timers.Fire(m.now)
	m.settle()
}

// limit ends a hold at the given time, or when Close does if that is sooner.
func (m *Machine) limit(r *Request, at wire.Time) {
	why := Expired
	if at >= m.closeBy {
		at, why = m.closeBy, CloseTimedOut
	}
	r.expires.Store(int64(max(at, 1)))
	m.arm(r, at, func() {
		m.cfg.Marks.Hit("locks: a hold expires")
		m.endHold(r, why)
		m.letGo(r)
	})
}

// Certain returns the time up to which a hold is certain as of the latest Advance, or zero.
func (m *Machine) Certain(r *Request) wire.Time { return r.Certain(m.standing) }

// Standing returns the standing as of the latest Advance, or nil if holds are not valid.
func (m *Machine) Standing() *wire.Standing {
	if !m.leased {
		return nil
	}
	return m.standing
}

// Dismiss ends a guest's hold, whose names stay taken until the guest lets go or its promise has run out.
func (m *Machine) Revoke(r *Request) {
	if r.State() == Held {
		m.endHold(r, HostClosed)
		m.letGo(r)
		m.settle()
	}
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
	m.meter.End(r.name, why, m.now-r.since)
	m.stir(r)
	m.disarm(r)
	if g := r.guest(); g == nil {
		m.pinned--
	} else if why != Released {
		r.more.promised = g.LeaseEnd
	}
	if why == Released {
		m.traceHold(Unlocked, r)
	} else {
		m.traceHold(HoldEnded, r)
	}
	r.set(why)
}

// lose ends a hold with its lease. Its tickets no longer back a claim, but stay in their lines.
func (m *Machine) lose(r *Request) {
	if m.endHold(r, Lost); r.guest() != nil {
		m.dropTickets(r) // The guest itself keeps out its other callers.
	}
	for t := range r.tickets() {
		t.place = stale
		t.lock.valid--
		m.touch(t.lock)
	}
}

// letGo frees the names of a hold that has ended, once it need keep them no longer.
func (m *Machine) letGo(r *Request) {
	x := r.more
	if x == nil {
		m.dropTickets(r)
		return
	}
	if m.now < x.promised {
		m.cfg.Marks.Hit("locks: a name is kept after its hold")
		if !x.kept {
			x.kept = true
			m.pinned++
		}
		m.arm(r, x.promised, func() { m.letGo(r) })
		return
	}
	m.disarm(r)
	m.dropTickets(r)
}

// lingers reports whether a request that has tickets is only keeping its names after its end.
func (r *Request) lingers() bool { return r.State() > Lost }
