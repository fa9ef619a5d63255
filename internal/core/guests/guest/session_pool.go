package guest

import (
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/wire"
)

// maxWaitingPingInterval is the longest time between two pings while some call waits. It bounds the delay of a failover
// when the lease is long.
const maxWaitingPingInterval = 500 * time.Millisecond

// noAnswer is the fault of a connection that has timed out.
var noAnswer = wire.Fault{TimedOut: true, Detail: "no answer"}

// A sessionPool has a guest's sessions, and fails over from one to the next (G3).
//
// New calls go to the current session. When its host seems unable to grant, the session is demoted, and another is
// opened at another member. A session that is not current stays only while it has holds. So a guest usually has one
// session, and has more only around a failover.
type sessionPool struct {
	*env
	dir   *directory
	calls *callTable

	sessions []*session
	current  *session // current is one of sessions, or nil.
	lastHost string   // lastHost is the host of the session that was demoted last.
	answered bool     // answered is true if a host had responded for the session that was demoted last.
	backoff  backoff
}

func (p *sessionPool) check() error {
	for c := range p.calls.all() {
		if s := c.session; s != nil && (s.calls[c.id] != c || !slices.Contains(p.sessions, s)) {
			return fmt.Errorf("the call for %q is assigned wrongly", c.spec.Name)
		}
	}
	return nil
}

// leaseEnd returns when the guest lease of the current session ends, or zero.
func (p *sessionPool) leaseEnd() wire.Time {
	if p.current == nil {
		return 0
	}
	return p.current.guestLease.end
}

// lastLeaseEnd returns when the last of the sessions' guest leases ends, or zero.
func (p *sessionPool) lastLeaseEnd() (end wire.Time) {
	for _, s := range p.sessions {
		end = max(end, s.guestLease.end)
	}
	return end
}

// connectedTo reports whether the current session has a connection to addr, on which a host has responded.
func (p *sessionPool) connectedTo(addr string) bool {
	if p.current == nil {
		return false
	}
	conn := p.current.link.conn
	return conn != nil && conn.answered && conn.Addr == addr
}

// dropExpired drops each session that has holds and whose guest lease has ended. Those holds are lost (G2).
func (p *sessionPool) dropExpired() {
	for _, s := range slices.Backward(p.sessions) {
		if s.holds > 0 && !s.leased() {
			p.drop(s)
		}
	}
}

// receive handles a response.
func (p *sessionPool) receive(conn *Conn, resp *guests.Response) {
	s := conn.session
	s.established = true
	s.guestLease.vouched = s.guestLease.vouched && conn.answered
	s.link.responded(conn, resp)
	s.pinger.responded(conn, min(resp.Echo, p.now))
	if resp.View != nil && p.dir.setView(resp.View) {
		p.meter.Views++
	}
	s.apply(resp)
	s.setStandby(resp.Successor)
	if s.guestLease.renew(p.now, resp, p.roundTrip) {
		p.calls.withdrawals.trim(&conn.withdrawals, p.now, resp.Echo, p.lease)
		if p.now < s.guestLease.failoverAt && !s.link.bye {
			p.promote(s)
		}
	}
	s.deliverGrants()
}

// closedByHost handles the last message of a connection.
func (p *sessionPool) closedByHost(conn *Conn, last *guests.Close) {
	if link := &conn.session.link; last.Reason == guests.HandedOff && !link.bye {
		p.marks.Hit("guest: a guest follows its holds to a successor")
		link.redirect(last.Successor)
		conn.session.setStandby(last.Successor)
		conn.session.pinger.stop()
		return
	}
	conn.answered = false
	p.disconnected(conn, last.Reason.Fault())
}

// disconnected handles the end of a connection.
func (p *sessionPool) disconnected(conn *Conn, fault wire.Fault) {
	if unreachable := conn.session.link.fail(conn, fault); unreachable {
		p.demote(conn.session)
	}
}

// promote makes a session whose host can grant the current one, unless an established session is current already.
func (p *sessionPool) promote(s *session) {
	if p.current != nil && !p.current.established {
		p.demote(p.current)
	}
	if p.current == nil {
		p.current = s
	}
	if p.current == s {
		p.backoff = backoff{}
	}
}

// demote stops giving new calls to a session, if it is the current one, and moves its waits out.
func (p *sessionPool) demote(s *session) {
	if s == p.current {
		p.current, p.lastHost, p.answered = nil, s.link.host, s.established
		p.backoff.fail(p.env, len(p.dir.addrs))
		s.moveWaits()
	}
}

// drop ends a session without telling its host. The host keeps the names until the session expires there, which gives
// the holders time to stop.
func (p *sessionPool) drop(s *session) {
	p.demote(s)
	s.clear()
	s.link.disconnect()
	s.setStandby("")
	s.pinger.stop()
	p.sessions = slices.DeleteFunc(p.sessions, func(other *session) bool { return other == s })
}

// maintain does what is due: it fails over, keeps each session's connection alive, and opens a session if none is current.
func (p *sessionPool) maintain() {
	if s := p.current; s != nil && (p.now >= s.guestLease.failoverAt || p.closing()) {
		p.demote(s)
	}
	for _, s := range slices.Backward(p.sessions) {
		p.maintainSession(s)
	}
	if p.needsSession() && p.now >= p.backoff.until {
		p.open()
	}
}

func (p *sessionPool) needsSession() bool {
	return p.current == nil && !p.closing() && len(p.dir.addrs) > 0
}

// open starts a session at the next address, and makes it the current one.
func (p *sessionPool) open() {
	timeout := p.firstTimeout()
	if p.dir.faults[p.lastHost].TimedOut { // The members may be too far away for the usual timeout.
		timeout *= 2
	}
	s := &session{env: p.env, table: p.calls, id: max(p.rand.Uint64(), 1), calls: map[uint64]*call{}, pinger: pinger{env: p.env}}
	s.link = link{env: p.env, dir: p.dir, session: s, host: p.nextHost()}
	s.guestLease.failoverAt = p.now + max(timeout, p.backoff.stretch(p.firstTimeout(), len(p.dir.addrs))) + 2*p.roundTrip
	p.sessions, p.current = append(p.sessions, s), s
	s.link.dial(s.link.host, timeout)
	if p.backoff.failures > len(p.dir.addrs) { // The proxy may lead only to a member that cannot grant.
		s.link.preferOwnAddress()
	}
}

// nextHost returns the address for a new session. A host that has answered and then fallen silent says nothing about the other
// members, so its guests spread over all of them.
func (p *sessionPool) nextHost() string {
	if !p.answered && p.dir.faults[p.lastHost].TimedOut {
		return p.dir.afterSilence(p.lastHost)
	}
	return p.dir.next(p.lastHost)
}

// maintainSession keeps a session's connection alive, or ends the session once it is not needed.
func (p *sessionPool) maintainSession(s *session) {
	link := &s.link
	if conn := link.conn; conn != nil && p.now >= s.pinger.timeoutOf(conn) {
		p.marks.Hit("guest: a host does not answer")
		p.demote(s)
		p.disconnected(conn, noAnswer)
	}
	if p.now >= link.fallback.due() {
		link.dialFallback()
	}

	conn := link.conn
	needed := s == p.current || s.holds > 0
	canSayBye := conn != nil && (conn.helloSent || s.established)
	closeTimedOut := p.now >= p.closeBy && p.meter.Held == 0
	switch {
	case s.holds > 0 && closeTimedOut: // The holds have ended, and their holders have not released them.
		p.drop(s)
	case !needed && !canSayBye:
		p.drop(s)
	case conn == nil:
		if p.now >= link.retryAt {
			s.reconnect()
		}
	case link.bye: // The host's Close or the timeout ends the connection.
	case !needed:
		s.clear()
		s.pinger.stop()
		link.sayBye()
	default:
		conn.pingIfDue(p.now, s.pinger.streamInterval(p.pingInterval(s)), min(p.lease/4, time.Second+3*p.roundTrip)+p.roundTrip)
	}
	if s.standby != nil {
		s.standby.maintain()
	}
	if !link.bye {
		s.pinger.maintain(s, p.pingInterval(s))
	}
}

func (p *sessionPool) pingInterval(s *session) time.Duration {
	if s == p.current && p.meter.Waiting > 0 {
		return min(p.lease/6, maxWaitingPingInterval)
	}
	return p.lease / 6
}

// wakeSenders tells the driver which connections have a request to send.
func (p *sessionPool) wakeSenders() {
	for _, s := range p.sessions {
		if conn := s.link.conn; conn != nil && s.hasRequest() {
			p.network.Wake(conn)
		}
	}
}

// deadline returns when dropExpired or maintain next has work.
func (p *sessionPool) deadline() wire.Time {
	at := wire.Never
	if p.current != nil {
		at = p.current.guestLease.failoverAt
	} else if p.needsSession() {
		at = p.backoff.until
	}
	for _, s := range p.sessions {
		at = min(at, s.link.deadline(s.pinger.streamInterval(p.pingInterval(s))), s.pinger.deadline(p.pingInterval(s)))
		if conn := s.link.conn; conn != nil {
			at = min(at, s.pinger.timeoutOf(conn), s.pinger.streamResumesAt())
		}
		if s.standby != nil {
			at = min(at, s.standby.deadline())
		}
		if s.holds > 0 {
			at = min(at, s.guestLease.end)
		}
		if s.holds > 0 && p.now < p.closeBy {
			at = min(at, p.closeBy)
		}
	}
	return at
}
