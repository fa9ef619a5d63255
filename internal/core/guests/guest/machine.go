package guest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

var whyTooLarge = fmt.Sprintf("a guest's call may have %d bytes of names; take fewer at once", guests.MaxBytes)

// Config sets up a Machine.
type Config struct {
	Name    string
	Lease   time.Duration // Lease sets the timeouts until a host has told the cluster's lease.
	Command bool          // Command is true for "peerlock run". See guests.Hello.
	First   string        // First is the address to try first, if one is known to answer.
	Network Network
	Rand    *rand.Rand
	Marks   algo.Marks
}

// A Machine is a guest. The methods that it shares with locks.Machine mean the same. In each step its driver calls
// Advance, gives it any inputs, and calls Settle.
type Machine struct {
	env
	identity guests.Hello // identity has the fields that are the same in every Hello.
	dir      *directory
	calls    *callTable
	pool     *sessionPool

	standing      *wire.Standing
	canLose       int    // canLose is the CanLose of the latest response that renewed a guest lease.
	hostProblem   string // hostProblem is why the host that responded last cannot grant, or "".
	lookupProblem string // lookupProblem is why Join does not resolve, or "".
}

// New returns a guest that knows no address.
func New(cfg Config) *Machine {
	m := &Machine{
		env:      env{lease: cfg.Lease, closeBy: wire.Never, network: cfg.Network, rand: cfg.Rand, marks: cfg.Marks},
		identity: guests.Hello{Name: cfg.Name, Command: cfg.Command},
		dir:      newDirectory(cfg.First, cfg.Rand),
		standing: &wire.Standing{Tenure: 1},
	}
	m.calls = newCallTable(&m.env)
	m.pool = &sessionPool{env: &m.env, dir: m.dir, calls: m.calls}
	return m
}

// Check returns an error if an invariant is broken.
func (m *Machine) Check() error { return cmp.Or(m.pool.check(), m.calls.check()) }

// Advance begins a step. Holds whose guest lease has ended are lost before any input, so no later renewal revives them.
func (m *Machine) Advance(now wire.Time) {
	m.now = max(m.now, now)
	m.pauses.Step(m.now, m.lease)
	m.pool.dropExpired()
	m.calls.timers.Fire(m.now)
}

// Settle ends a step. It does whatever is due, and returns when the machine must next be stepped.
func (m *Machine) Settle() wire.Time {
	m.pool.maintain()
	m.calls.dispatch(m.pool.current, m.dir.denial())
	m.pool.wakeSenders()
	if end := m.pool.leaseEnd(); end != m.standing.Notice || m.dir.view != m.standing.View || m.canLose != m.standing.CanLose {
		m.standing = &wire.Standing{View: m.dir.view, Tenure: 1, Notice: end, CanLose: m.canLose}
	}
	deadline := min(m.pool.deadline(), m.calls.timers.Next())
	m.pauses.Expect(deadline)
	return deadline
}

// Discover replaces the addresses that Join stands for. Problem says why some may be missing, or is empty.
func (m *Machine) Discover(addrs []string, problem string) {
	m.dir.setJoin(addrs)
	m.lookupProblem = problem
}

// Pull returns the next request for a connection that has connected, if there is one.
func (m *Machine) Pull(conn *Conn) (guests.Request, bool) {
	if conn.closed {
		return guests.Request{}, false
	}
	s := conn.session
	if !conn.helloSent && !conn.standbySent {
		s.progressed(conn)
	}
	if sb := s.standbyOf(conn); sb != nil {
		sb.connected(conn)
		return sb.request()
	}
	s.link.connected(conn)
	return s.nextRequest(m.identity)
}

// Progressed reports a sign of life on a connection that has not connected yet. Answered is true if the sign came from a
// member, and false if the address has only accepted the connection.
func (m *Machine) Progressed(conn *Conn, answered bool) {
	if conn.closed {
		return
	}
	conn.session.progressed(conn)
	if answered && m.dir.faults[conn.Addr].TimedOut {
		delete(m.dir.faults, conn.Addr)
	}
}

// Receive handles a message from a host.
func (m *Machine) Receive(conn *Conn, msg guests.HostMessage) {
	if conn.closed {
		return
	}
	sb := conn.session.standbyOf(conn)
	switch msg := msg.(type) {
	case *guests.Response:
		if sb == nil {
			m.lease, m.hostProblem = msg.Lease, msg.Problem
			if msg.GuestLease > 0 {
				m.canLose = msg.CanLose
			}
			m.pool.receive(conn, msg)
		}
	case *guests.StandingBy:
		if sb != nil {
			sb.accepted()
		}
	case *guests.Close:
		if sb != nil {
			sb.disconnected(conn, msg.Reason.Fault())
		} else {
			m.pool.closedByHost(conn, msg)
		}
	}
}

// Renew handles a datagram that has come by the Route of conn.
func (m *Machine) Renew(conn *Conn, r guests.Renewal) {
	if s := conn.session; conn == s.pinger.via {
		s.renew(r)
	}
}

// Disconnected reports that a connection has broken, or could not be made.
func (m *Machine) Disconnected(conn *Conn, fault wire.Fault) {
	switch sb := conn.session.standbyOf(conn); {
	case conn.closed:
	case sb != nil:
		sb.disconnected(conn, fault)
	default:
		m.pool.disconnected(conn, fault)
	}
}

// Acquire starts r.
func (m *Machine) Acquire(r *locks.Request, spec locks.Spec) {
	switch c := m.calls.addRequest(r, spec); {
	case m.closing():
		m.calls.fail(c, locks.Snapshot{State: locks.Aborted})
	case c.size() > guests.MaxBytes:
		m.calls.fail(c, locks.Snapshot{State: locks.Denied, Why: whyTooLarge})
	case spec.Try:
		m.limitTry(c, m.lease*19/10)
	}
}

// limitTry fails a try if the guest has no host that can grant after the given time, or at any later check.
func (m *Machine) limitTry(c *call, after time.Duration) {
	m.calls.setTimer(c, m.now+after, func() {
		if m.CanGrant() || c.inDoubt(m.now) {
			m.limitTry(c, m.lease/10)
		} else {
			m.calls.fail(c, locks.Snapshot{State: locks.NoQuorum})
		}
	})
}

// Release ends r, whether it waits or holds, and returns the state that it was in.
func (m *Machine) Release(r *locks.Request) locks.State {
	was := r.State()
	if c := m.calls.byRequest[r]; c != nil {
		m.calls.release(c)
	}
	return was
}

// ExpireAt ends a hold at the given time, in place of any earlier limit.
func (m *Machine) ExpireAt(r *locks.Request, at wire.Time) {
	if c := m.calls.byRequest[r]; c != nil && c.held() {
		m.calls.expireAt(c, at)
	}
}

// Certain returns the time up to which a hold is certain, or zero.
func (m *Machine) Certain(r *locks.Request) wire.Time {
	if c := m.calls.byRequest[r]; c != nil && c.held() {
		return min(c.session.guestLease.end, c.expires)
	}
	return 0
}

// Holder returns the request that has name exclusively, whether its hold is valid or lost, or nil.
func (m *Machine) Holder(name string) *locks.Request {
	if c := m.calls.names[name].writer; c != nil {
		return c.request
	}
	return nil
}

// Inspect asks the host to inspect a name. The host may take the whole timeout, so the guest waits for twice as long.
func (m *Machine) Inspect(q *locks.Query, name string, timeout time.Duration) {
	c := m.calls.addQuery(q, guests.Inspect{Name: name, Scope: q.Scope})
	m.calls.setTimer(c, m.now+2*timeout, func() { m.EndQuery(q) })
}

// Watch asks the host to watch a name. Like a wait, the call fails over from host to host.
func (m *Machine) Watch(q *locks.Query, name string) {
	m.monitorWatch(m.calls.addQuery(q, guests.Watch{Name: name}), 2*locks.InspectTimeout)
}

// monitorWatch tells a watcher when the guest has no host that could know of a change. It then makes the call again, so
// that the next host to have a lease sends a fresh answer.
func (m *Machine) monitorWatch(c *call, after time.Duration) {
	m.calls.setTimer(c, m.now+after, func() {
		if last := c.query.Report(); !m.CanGrant() && (last == nil || !last.Alone) {
			c.query.Answer(&locks.Report{Alone: true})
			if c.session != nil {
				m.calls.requeue(c)
			}
		}
		m.monitorWatch(c, m.lease/4)
	})
}

// EndQuery ends a query, unless it has ended already, and returns its result.
func (m *Machine) EndQuery(q *locks.Query) *locks.Report {
	switch c := m.calls.byQuery[q]; {
	case c == nil:
	case q.Report() != nil:
		m.calls.remove(c)
	case m.CanGrant():
		m.calls.answer(c, &locks.Report{Silent: m.dir.view.Names()})
	default:
		m.calls.answer(c, &locks.Report{Alone: true})
	}
	return q.Report()
}

// Close fails the waits, tells the holders, and gives them a lease to release their holds.
func (m *Machine) Close() {
	m.closeBy = min(m.closeBy, max(m.now+m.lease, m.pool.lastLeaseEnd())) // The lease may have been shortened.
	for c := range m.calls.all() {
		switch {
		case c.waiting():
			m.calls.fail(c, locks.Snapshot{State: locks.Aborted})
		case c.held():
			c.state.Closing = true
			c.publish()
			m.calls.expireAt(c, c.expires)
		}
	}
}

// Done reports whether Close has been called and every session has ended.
func (m *Machine) Done() bool { return m.closing() && len(m.pool.sessions) == 0 }

// CanGrant reports whether the guest has a host that can grant.
func (m *Machine) CanGrant() bool { return m.now < m.pool.leaseEnd() && m.dir.view != nil }

// Denied reports whether every member that answers turns this guest away.
func (m *Machine) Denied() bool { return m.dir.denial() != "" }

// Meter returns the guest's own meter. It counts calls and releases as sent, and updates and answers as received.
func (m *Machine) Meter() *locks.Meter { return &m.meter }

// Standing returns the view and the end of the current guest lease, as of the last Settle. No request has its Tenure, so
// Request.Certain never vouches for a guest's hold, and callers ask [Machine.Certain].
func (m *Machine) Standing() *wire.Standing { return m.standing }
