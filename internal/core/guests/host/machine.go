package host

import (
	"cmp"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// Config sets up a Machine.
type Config struct {
	AllowGuests bool // AllowGuests admits every guest. Without it, only "peerlock run" is served.
	MaxUpdates  int  // MaxUpdates lets the simulator lower the number of updates in a response. Zero means guests.MaxItems.
	Batch       int  // Batch lets the simulator lower the number of sessions that are handed off at once.
	Marks       algo.Marks
}

// An env is what all parts of a Machine share.
type env struct {
	locks *locks.Machine
	now   wire.Time
	marks algo.Marks
}

// A Machine serves a member's guests. In each step its driver advances the lock machine, calls Advance, gives it any
// inputs, and calls Settle.
type Machine struct {
	env
	cfg      Config
	sessions sessionTable
	shutdown shutdown
}

// New returns a host with no guests. It is the locks.Successor of the lock machine that Attach then gives it.
func New(cfg Config) *Machine {
	m := &Machine{env: env{marks: cfg.Marks}, cfg: cfg}
	m.sessions = sessionTable{env: &m.env, byID: map[uint64]*session{}}
	m.shutdown = shutdown{env: &m.env, sessions: &m.sessions, deadline: wire.Never, preparation: preparation{env: &m.env}}
	m.shutdown.handoffs = handoffs{env: &m.env, sessions: &m.sessions, batch: cmp.Or(cfg.Batch, defaultBatch)}
	return m
}

// Attach gives the host its lock machine. It is called once, before any other method.
func (m *Machine) Attach(l *locks.Machine) { m.locks = l }

// Check returns an error if an invariant is broken.
func (m *Machine) Check() error { return m.sessions.check() }

// Guarantee lets a checker see what the host stands for. It returns until when the host keeps the names of a session,
// and the fences of the session's valid holds. The last result is false if the host does not serve the session.
func (m *Machine) Guarantee(session uint64) (until wire.Time, fences []int64, ok bool) {
	s := m.served(session)
	if s == nil {
		return 0, nil, false
	}
	for c := range s.all() {
		if c.held() {
			fences = append(fences, c.request.Fence())
		}
	}
	return s.guest.ReservedUntil, fences, true
}

// Guests returns the number of sessions.
func (m *Machine) Guests() int { return m.sessions.len() }

// Advance sets the time, and ends the sessions that have expired.
func (m *Machine) Advance(now wire.Time) {
	m.now = max(m.now, now)
	m.sessions.expire()
}

// Settle ends a step. After Close, it takes the shutdown as far as it can go.
func (m *Machine) Settle() { m.shutdown.step() }

// Deadline returns when the machine must next be stepped, even without an input.
func (m *Machine) Deadline() wire.Time { return min(m.sessions.nextExpiry(), m.shutdown.deadline) }

// Close begins the shutdown (G4). It is called together with the lock machine's Close.
func (m *Machine) Close() { m.shutdown.begin() }

// Done reports whether the shutdown is over. No guest then depends on this member's lease, so the member may leave.
func (m *Machine) Done() bool { return m.shutdown.phase == done }

// HandingOff reports whether the host has more sessions to hand off, which would lose their holds if the view changed.
func (m *Machine) HandingOff() bool { return m.shutdown.handoffs.more && !m.Done() }

// Receive handles a request. It returns how long the driver must wait before it reads the next one from conn.
func (m *Machine) Receive(conn *Conn, req guests.Request) time.Duration {
	switch {
	case !conn.isNew():
	case req.Hello != nil:
		m.greet(conn, req.Hello)
	case req.Standby != nil:
		m.standBy(conn, req.Standby)
	}
	s := conn.session
	if s == nil {
		return 0
	}
	s.settleWindows(&req)
	for _, loss := range req.Losses {
		m.locks.ReportLoss(s.guest, loss)
	}
	if req.Bye {
		m.sessions.end(s, guests.Close{Reason: guests.SessionEnded})
		return 0
	}
	m.sessions.heardFrom(s)
	conn.echo = req.Sent
	s.pings.requested(&m.env, req.Sent)
	s.plan.confirm(req.Prepared)
	for _, id := range req.Releases {
		if c := s.calls[id]; c != nil {
			s.release(c)
		}
	}
	cost := baseCost(&req, len(s.calls))
	for _, c := range req.Calls {
		if repeated := s.calls[c.ID] != nil; !repeated && m.shutdown.phase.acceptsCalls() {
			cost += c.Op.Weight()
			s.start(c)
		}
	}
	if req.Ping && s.conn != nil {
		conn.oweResponse()
	}
	return s.rate.charge(m.now, cost)
}

// greet attaches a new connection to the session that its Hello opens or resumes, or closes the connection.
func (m *Machine) greet(conn *Conn, hello *guests.Hello) {
	switch s := m.served(hello.Session); {
	case !m.cfg.AllowGuests && !hello.Command:
		conn.close(guests.Close{Reason: guests.GuestsNotAllowed})
	case s != nil:
		m.marks.Hit("host: a session is resumed")
		s.attach(conn, hello.Holds)
	case hello.Resume || m.shutdown.phase != serving:
		conn.close(guests.Close{Reason: guests.UnknownSession})
	case m.sessions.len() >= guests.MaxGuests && !m.sessions.evictIdle():
		conn.close(guests.Close{Reason: guests.HostFull})
	default:
		m.sessions.open(hello.Session, &locks.Guest{Name: hello.Name}).attach(conn, hello.Holds)
	}
}

// standBy accepts a standby connection, unless it has reached the wrong member or one that is closing.
func (m *Machine) standBy(conn *Conn, standby *guests.Standby) {
	switch {
	case m.shutdown.phase != serving:
		conn.close(guests.Close{Reason: guests.HostClosing})
	case standby.Host != "" && standby.Host != m.addr():
		conn.close(guests.Close{Reason: guests.UnknownSession})
	default:
		conn.unsent = &guests.StandingBy{}
		conn.Wake()
	}
}

// served returns the session with the given ID, or nil if this host does not have it or has handed it off.
func (m *Machine) served(id uint64) *session {
	if s := m.sessions.byID[id]; s != nil && !s.handedOff {
		return s
	}
	return nil
}

// Pull returns the next message for conn, or nil. After a *guests.Close, the driver closes the connection.
func (m *Machine) Pull(conn *Conn) guests.HostMessage {
	if msg := conn.unsent; msg != nil {
		if conn.unsent = nil; conn.session != nil { // The Hello has overtaken StandingBy, so a response is due too.
			conn.Wake()
		}
		return msg
	}
	s := conn.session
	if s == nil || s.handedOff || !conn.responseDue() {
		return nil
	}
	resp := &guests.Response{Echo: conn.echo, Lease: m.locks.Lease(), Clock: m.now, Successor: s.plan.announcement()}
	resp.Updates, resp.Answer = s.dirty.take(cmp.Or(m.cfg.MaxUpdates, guests.MaxItems))
	if !s.dirty.empty() { // An unsent update may report a loss, and no renewal may overtake it (G2).
		conn.oweResponse()
		return resp
	}
	conn.owesResponse = false
	if standing := m.locks.Standing(); standing != nil {
		if conn.sentView != standing.View.ViewID {
			resp.View, resp.Host, conn.sentView = standing.View, m.addr(), standing.View.ViewID
		}
		resp.GuestLease = s.renew(standing)
		resp.CanLose = standing.CanLose
	}
	return resp
}

// Disconnected reports that conn has broken. Its session stays, and may be resumed (G3).
func (m *Machine) Disconnected(conn *Conn) { conn.detach() }

// Relay decides whether a connection belongs at another member (G5). The driver calls it with the first request of each
// connection, before Receive. If ok is true, the driver connects to addr, sends onward, and then copies messages both
// ways. This machine sees none of them. The added delay is safe, because a guest lease counts from the guest's request.
//
// A connection is relayed only to a member of the view, and only once. A member that is closing relays no standby
// connection, which would end with it.
func (m *Machine) Relay(first guests.Request) (addr string, onward guests.Request, ok bool) {
	switch hello := first.Hello; {
	case hello != nil && hello.Resume && m.served(hello.Session) == nil:
		addr, first.Hello = hello.Host, new(*hello)
		first.Hello.Host = ""
	case hello == nil && first.Standby != nil && m.shutdown.phase == serving:
		addr, first.Standby = first.Standby.Host, &guests.Standby{}
	}
	if !m.locks.View().HasAddr(addr) || addr == m.addr() {
		return "", guests.Request{}, false
	}
	return addr, first, true
}

// addr returns this member's own address, or "" while it has no lease.
func (m *Machine) addr() string {
	if standing := m.locks.Standing(); standing != nil {
		return standing.View.Members[standing.Self].Addr
	}
	return ""
}

// SpareCapacity returns how many more sessions the host could take over. It is part of locks.Successor. The limit is
// twice the usual one, so that a member whose peers are full can still close.
func (m *Machine) SpareCapacity() int { return 2*guests.MaxGuests - m.sessions.len() }

// Adopt takes over a session from a member that is closing, and reports whether it did. It is part of locks.Successor.
func (m *Machine) Adopt(h *locks.Handoff) bool {
	if !m.shutdown.phase.acceptsCalls() || m.sessions.byID[h.Session] != nil || m.SpareCapacity() <= 0 {
		return false
	}
	s := m.sessions.open(h.Session, h.Guest)
	for _, hold := range h.Holds {
		s.add(hold.ID, hold.Names()).observe(hold.Request)
	}
	return true
}
