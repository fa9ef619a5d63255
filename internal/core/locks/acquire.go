package locks

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// Acquire starts r, which may be granted or fail during the call.
func (m *Machine) Acquire(r *Request, spec Spec) {
	r.name, r.since = spec.Name, m.now
	m.meter.Begin()
	if spec.Guest != nil || spec.Note != "" {
		r.extras().guest, r.more.note = spec.Guest, spec.Note
	}
	switch {
	case spec.Names != nil:
		r.name, r.extras().keys = spec.Names[0], sortedKeys(spec.Names)
	case spec.Limit > 0:
		r.extras().limit, m.widest = spec.Limit, max(m.widest, spec.Limit)
	case spec.Window > 0:
		r.extras().once = m.newOnce(&spec)
		r.since = r.once().Earliest
	}
	if m.closeBy != wire.Never && spec.Guest == nil {
		m.fail(r, Aborted)
		m.settle()
		return
	}
	if spec.Within != nil && spec.Within.State() != Waiting {
		r.extras().within = spec.Within
		if name, found := m.reenters(r); found && !spec.Try {
			m.failReentry(r, name)
			return
		}
	}
	switch {
	case spec.Names != nil || spec.Limit > 0 || spec.Window > 0:
		m.begin(r)
	case spec.Try && m.busy(lockKey(spec.Name)):
		m.fail(r, Refused)
	case spec.Shared:
		m.enqueue(&r.ticket, r, lockKey(spec.Name), algo.Shared, false)
	default:
		m.enqueue(&r.ticket, r, lockKey(spec.Name), algo.Exclusive, spec.Try)
	}
	m.giveWay(r)
	m.settle()
	switch {
	case r.State() != Waiting:
	case spec.Try:
		m.boundTry(r, m.Lease()*19/10)
	case r.more != nil && (r.more.within != nil || r.more.keys != nil):
		m.suspect(r)
	}
}

// Release ends r, whether it waits or holds, and returns the state that it was in. For a guest it means that
// the guest has let go, or that its promise has run out.
func (m *Machine) Release(r *Request) State {
	was := r.State()
	switch {
	case was == Waiting:
		m.fail(r, Released)
	case was == Held:
		m.endHold(r, Released)
		m.letGo(r)
	case was == Lost:
		m.dropTickets(r)
		r.set(Released)
	case was.Ended():
		r.set(Released)
		if r.guest() != nil && r.more.kept {
			r.more.promised = 0
			m.letGo(r)
		}
	}
	if r.more != nil {
		r.more.within = nil // The holds round it no longer wait for what is within it.
	}
	m.settle()
	return was
}

// boundTry gives up on a try that has had time to ride out a view change, if the node has no lease.
func (m *Machine) boundTry(r *Request, after time.Duration) {
	m.arm(r, m.now+after, func() {
		if m.leased || m.inDoubt(r) {
			m.boundTry(r, m.Lease()/10)
			return
		}
		m.cfg.Marks.Hit("locks: a try finds no quorum")
		m.fail(r, NoQuorum)
	})
}

// admitted takes a request on from a ticket that has come to hold.
func (m *Machine) admitted(t *ticket) {
	switch r := t.request; {
	case r.more != nil && r.more.keys != nil:
		m.nextName(r)
	case r.more != nil && r.more.limit > 0:
		m.nextSlot(r, t)
	case r.once() != nil:
		m.judge(r)
	default:
		m.grant(r)
	}
}

// refused takes a request on from a ticket whose try has failed.
func (m *Machine) refused(t *ticket) {
	switch r := t.request; {
	case r.more != nil && r.more.limit > 0:
		m.slotRefused(r, t)
	case r.once() != nil:
		r.once().paused = true
		m.seekHolder(r)
	default:
		m.fail(r, Refused)
	}
}

// grant hands out a hold. The caller has just checked CanGrant.
func (m *Machine) grant(r *Request) {
	m.endWait(r)
	m.meter.Grant(m.now - r.since)
	if r.guest() == nil {
		m.pinned++
	}
	m.noteGrant(r)
	r.since, r.term = m.now, m.standing.Term
	if o := r.once(); o != nil {
		r.fence = o.fence
	} else {
		r.fence = m.view.Base + int64(m.clock.Tick())
	}
	m.traceHold(Granted, r)
	m.stir(r)
	for t := range r.tickets() {
		t.lock.untold = true
		m.touch(t.lock)
	}
	r.set(Held)
}

// fail ends a wait without a grant.
func (m *Machine) fail(r *Request, why State) {
	m.meter.Fail(why)
	m.endWait(r)
	m.giveUp(r)
	m.dropTickets(r)
	r.set(why)
}

func (m *Machine) endWait(r *Request) {
	m.acquit(r)
	m.disarm(r)
	if o := r.once(); o != nil {
		m.timers.Stop(o.timer)
	}
}

func (m *Machine) dropTickets(r *Request) {
	m.leave(&r.ticket)
	if r.more != nil {
		m.keepParts(r)
		if r.more.kept {
			r.more.kept = false
			m.pinned--
		}
	}
}

// requests returns each request that has a ticket or is inherited, once.
func (m *Machine) requests() []*Request {
	all := m.inherited()
	for _, l := range m.table.all {
		for _, t := range []*ticket{l.holders.first, l.waiters.first} {
			for ; t != nil; t = t.next {
				if t == t.request.firstTicket() {
					all = append(all, t.request)
				}
			}
		}
	}
	return all
}

// arm sets a request's timer. It needs just one: to bound its wait, its hold, or its lingering.
func (m *Machine) arm(r *Request, at wire.Time, run func()) {
	m.disarm(r)
	r.extras().timer = m.timers.Start(at, run)
}

func (m *Machine) disarm(r *Request) {
	if r.more != nil {
		m.timers.Stop(r.more.timer)
		r.more.timer = nil
	}
}
