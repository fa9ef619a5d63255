package guest

import (
	"iter"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
)

// A session is the calls that a guest has at one host. It turns them into requests, and applies the responses.
//
// A caller is given a grant only while the guest lease runs. Each call in calls is assigned to this session under its key.
type session struct {
	*env
	table       *callTable
	id          uint64
	established bool // established is true once any host has responded for the session.

	link       link
	standby    *standby // standby is usually nil.
	guestLease guestLease
	pinger     pinger
	outbox     outbox

	calls       map[uint64]*call
	lastID      uint64  // lastID is the ID of the call that was assigned last.
	holds       int     // holds counts the calls whose grants were delivered. Such a hold may have ended since.
	undelivered []*call // undelivered has the calls whose grants wait for a guest lease. Some may have left since.
}

// leased reports whether the guest lease runs.
func (s *session) leased() bool { return s.now < s.guestLease.end }

// all yields the session's calls, oldest first. The loop may remove the current one.
func (s *session) all() iter.Seq[*call] {
	return func(yield func(*call) bool) {
		for c := range s.table.all() {
			if c.session == s && !yield(c) {
				return
			}
		}
	}
}

// assign adds a waiting call under a new ID, and queues it to be sent.
func (s *session) assign(c *call) {
	s.lastID++
	c.assignment, s.calls[s.lastID] = assignment{session: s, id: s.lastID}, c
	s.outbox.calls = append(s.outbox.calls, c)
}

// remove takes a call out, and queues its release.
func (s *session) remove(c *call) {
	if c.delivered {
		s.holds--
	}
	delete(s.calls, c.id)
	s.outbox.releases = append(s.outbox.releases, c.id)
	c.assignment = assignment{}
}

// moveWaits requeues the waits for another session (G3). A wait within one of this session's holds stays.
func (s *session) moveWaits() {
	for c := range s.all() {
		if c.waiting() && c.outerSession() != s {
			s.marks.Hit("guest: a wait moves to another member")
			s.table.requeue(c)
		}
	}
}

// clear takes every call out. The waits are requeued, and the holds are lost.
func (s *session) clear() {
	for c := range s.all() {
		switch {
		case c.waiting():
			s.table.requeue(c)
		case c.held():
			s.marks.Hit("guest: a hold is lost")
			s.table.endHold(c, locks.Lost, s.whyNoLease(c))
		}
		c.unassign()
	}
}

// standbyOf returns the session's standby if conn belongs to it, and otherwise nil.
func (s *session) standbyOf(conn *Conn) *standby {
	if s.standby != nil && s.standby.owns(conn) {
		return s.standby
	}
	return nil
}

// setStandby makes the session's standby lead to the given address. An empty address closes it.
func (s *session) setStandby(host string) {
	if s.standby != nil && s.standby.host != host {
		s.standby.disconnect()
		s.standby = nil
	}
	if s.standby == nil && host != "" {
		s.standby = newStandby(&s.link, host)
	}
}

// progressed notes a sign of life on a connection that has had no response. A new session is not failed over meanwhile.
func (s *session) progressed(conn *Conn) {
	if sb := s.standbyOf(conn); sb != nil {
		sb.progressed(conn)
	} else if s.link.progressed(conn); !s.established {
		s.guestLease.failoverAt = max(s.guestLease.failoverAt, s.link.conn.timeoutAt)
	}
}

// reconnect connects again, and queues every wait to be repeated (G3). Releases need no repeating: the host reports all its
// calls, and the guest releases those that it does not know.
func (s *session) reconnect() {
	s.outbox.calls, s.outbox.releases = nil, nil
	for c := range s.all() {
		if c.waiting() {
			c.granted, s.outbox.calls = 0, append(s.outbox.calls, c)
		}
	}
	if sb := s.standby; sb != nil && sb.conn == nil && sb.host == s.link.host { // The link is about to dial that member itself.
		s.setStandby("")
	}
	sb := s.standby
	if sb == nil || sb.conn == nil || !s.link.mayHaveMovedTo(sb.host) {
		if s.link.redial(); sb != nil {
			sb.reported = false // The report may have been lost with the connection.
		}
		return
	}
	s.marks.Hit("guest: a session moves to its standby connection")
	if s.link.takeOver(&sb.link); sb.host != s.link.host {
		s.link.failures |= 1 // The guest only guesses that it has missed a handoff, so the next dial is to the host.
	}
	s.setStandby("")
}

// owesPrepared reports whether the host has yet to be told that the standby has settled.
func (s *session) owesPrepared() bool {
	return s.standby != nil && s.standby.settled() && !s.standby.reported
}

// canSend reports whether a call is ready to be sent. A call of Once needs the host's clock. It also waits for a guest
// lease, so that it does not come into doubt while the cluster is plainly down.
func (s *session) canSend(c *call) bool {
	return c.spec.Window == 0 || s.link.conn.answered && s.leased()
}

// hasRequest reports whether nextRequest may have something. The session must have a connection.
func (s *session) hasRequest() bool {
	conn, out := s.link.conn, &s.outbox
	if conn.pingDue || s.link.bye {
		return conn.pingDue
	}
	if conn.standbySent && !conn.helloSent || s.owesPrepared() {
		return true
	}
	callsDue := len(out.calls) > 0 && (out.calls[0].session != s || s.canSend(out.calls[0]))
	return callsDue || len(out.releases)+len(out.receipts)+len(s.table.withdrawals.unsent(&conn.withdrawals)) > 0
}

// nextRequest returns the next request for the session's connection, if there is one. Identity has the guest's part of
// the Hello.
func (s *session) nextRequest(identity guests.Hello) (guests.Request, bool) {
	conn := s.link.conn
	if s.link.bye && !conn.pingDue {
		return guests.Request{}, false
	}
	req := guests.Request{Sent: s.now}
	if !conn.helloSent {
		conn.helloSent, req.Hello = true, s.hello(identity)
		conn.relayable = req.Hello.Resume && req.Hello.Host != conn.Addr
		conn.timer.start(s.now)
	}
	// A withdrawal must reach the host before the release that lets the next caller see the window.
	if req.Withdrawals = s.table.withdrawals.take(&conn.withdrawals); len(req.Withdrawals) > 0 {
		return req, true
	}
	req.Ping, req.Bye, conn.pingDue = conn.pingDue, s.link.bye, false
	if req.Ping {
		conn.timer.start(s.now)
	}
	if s.owesPrepared() {
		req.Prepared, s.standby.reported = s.standby.host, true
	}
	if s.leased() {
		req.Losses = s.table.takeLosses()
	}
	req.Receipts = cut(&s.outbox.receipts, guests.MaxItems)
	if !req.Bye {
		req.Releases = cut(&s.outbox.releases, guests.MaxItems)
		req.Calls = s.outbox.takeCalls(s)
	}
	s.meter.Sent += uint64(len(req.Calls) + len(req.Releases))
	hasItems := len(req.Calls)+len(req.Releases)+len(req.Receipts)+len(req.Losses) > 0
	return req, hasItems || req.Hello != nil || req.Ping || req.Prepared != ""
}

func (s *session) hello(hello guests.Hello) *guests.Hello {
	hello.Session, hello.Resume, hello.Host = s.id, s.established, s.link.conn.host
	for c := range s.all() {
		if c.held() {
			hello.Holds = append(hello.Holds, c.id)
		}
	}
	return &hello
}

// apply takes in what a response says about the calls. It releases each call that only the host still has.
func (s *session) apply(resp *guests.Response) {
	for i := range resp.Updates {
		if c := s.reported(resp.Updates[i].ID); c != nil {
			s.update(c, &resp.Updates[i].Snapshot)
		}
	}
	if a := resp.Answer; a != nil {
		switch c := s.reported(a.ID); {
		case c == nil || c.query == nil:
		case c.isWatch():
			c.query.Answer(a.Report)
		default:
			s.table.answer(c, a.Report)
		}
	}
}

// renew applies a datagram from the host (G6). It ignores one that is no later than a message that it has had. It also
// ignores one that lists an ended hold whose update has yet to arrive, since no renewal may overtake a loss.
func (s *session) renew(r guests.Renewal) {
	if r.Session != s.id || r.Echo <= s.pinger.echo {
		return
	}
	for _, id := range r.Ended {
		if c := s.calls[id]; c != nil && (c.waiting() || c.held()) {
			s.marks.Hit("guest: a renewal has overtaken a loss")
			return
		}
	}
	if s.guestLease.renew(s.now, &guests.Response{Echo: r.Echo, GuestLease: r.GuestLease, Lease: s.lease}, s.roundTrip) {
		s.marks.Hit("guest: a datagram renews a guest lease")
		s.pinger.renewed(r.Echo)
		s.deliverGrants()
	}
}

// reported returns the call that the host reports on. If the session has no such call, it queues a release.
func (s *session) reported(id uint64) *call {
	s.meter.Received++
	c := s.calls[id]
	if c == nil {
		s.outbox.releases = append(s.outbox.releases, id)
	}
	return c
}

// update takes in the state that a call has at the host.
func (s *session) update(c *call, remote *locks.Snapshot) {
	switch {
	case c.query != nil:
		s.table.fail(c, *remote)
	case c.held() && remote.State.Ended():
		s.table.endHold(c, remote.State, reasonAtGuest(remote.Reason))
	case c.held() && remote.Wanted:
		c.state.Wanted = true
		c.publish()
	case !c.waiting(): // Nothing else changes a hold.
	case remote.State == locks.Waiting:
		c.state.Awaited = remote.Awaited
		c.publish()
	case remote.State == locks.Held:
		c.state.Behind = remote.Behind
		c.granted, c.state.Wanted, s.undelivered = remote.Fence, remote.Wanted, append(s.undelivered, c)
	case remote.State.Ended():
		s.marks.Hit("guest: a grant ends before it is delivered")
		s.table.requeue(c)
	default:
		s.table.fail(c, *remote)
	}
}

// deliverGrants gives the callers the grants that have arrived, if a guest lease from their host runs.
func (s *session) deliverGrants() {
	if !s.leased() || !s.guestLease.vouched {
		return
	}
	for _, c := range s.undelivered {
		switch fence := c.granted; {
		case c.session != s || fence == 0:
		case s.table.names.blocks(c):
			s.table.requeue(c)
		default:
			c.granted, c.delivered = 0, true
			s.holds++
			if c.spec.Window > 0 {
				s.outbox.receipts = append(s.outbox.receipts, c.id)
			}
			s.table.grant(c, fence)
		}
	}
	s.undelivered = s.undelivered[:0]
}
