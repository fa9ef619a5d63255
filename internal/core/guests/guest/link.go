package guest

import (
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/wire"
)

// maxByeWait is the longest that a guest waits for a host to acknowledge a Bye.
const maxByeWait = 500 * time.Millisecond

// A link keeps one session connected to its host, wherever that is (G3).
//
// A guest learns that an address is a proxy when a host answers there whose own address is another. From then on, a link
// that dials a member and is not connected at once dials the proxy too. That connection is the fallback. The first of
// the two to connect carries the session, and the other is closed (G5).
//
// A link sends only on conn. It has a fallback only while it has a conn on which nothing has been sent.
type link struct {
	*env
	dir     *directory
	session *session // session is the owner, to which each Conn leads back.

	host     string // host is the address at which the session was last known to be.
	conn     *Conn  // conn is nil between two connections.
	fallback fallback
	failures int       // failures counts the connections in a row that have failed without a response.
	timedOut bool      // timedOut is true if the latest connection ended in silence.
	retryAt  wire.Time // retryAt is the earliest time to dial again.
	bye      bool      // bye is true once the link has nothing left to do but to say Bye.
}

// A fallback is the state of a link's connection through the proxy.
type fallback struct {
	allowed    bool          // allowed is true while the link may dial the proxy.
	tried      bool          // tried is true once it has, or if a failure of the own address is no reason to.
	lastResort bool          // lastResort is true if the proxy is dialled only while the member's own address is silent.
	dialAt     wire.Time     // dialAt is when to dial it next.
	timeout    time.Duration // timeout is how long each such connection has to show a sign of life.
	conn       *Conn         // conn is nil unless it is being dialled.
}

// due returns when the proxy is next to be dialled, or wire.Never.
func (f *fallback) due() wire.Time {
	if !f.allowed || f.conn != nil {
		return wire.Never
	}
	return f.dialAt
}

// dialPause is the pause between two dials, and the head start of a member's own address over the proxy.
func (l *link) dialPause() time.Duration { return l.lease / 40 }

// dial opens the link's connection to addr, which has timeout and two round trips to show a sign of life.
func (l *link) dial(addr string, timeout time.Duration) {
	timeout += 2 * l.roundTrip
	host := l.host
	if l.dir.view.HasAddr(addr) {
		host = addr
	}
	l.conn = l.newConn(addr, host, timeout)
	viaProxy := l.dir.proxy != "" && l.dir.proxy != addr
	l.fallback = fallback{allowed: viaProxy, dialAt: l.now + l.dialPause(), timeout: timeout}
	l.network.Dial(l.conn)
}

// preferOwnAddress has the link dial the proxy only if the address that it has just dialled shows no sign of life for a quarter
// of a lease and two round trips.
func (l *link) preferOwnAddress() {
	f := &l.fallback
	f.lastResort, f.tried, f.dialAt = true, true, l.now+l.lease/4+2*l.roundTrip
}

// redial replaces a connection that has ended. The guest may have missed a handoff, so after a failure it dials another
// member and the host by turns.
func (l *link) redial() {
	addr := l.host
	if l.failures%2 == 1 {
		addr = l.dir.possibleSuccessor(l.host, l.failures/2)
	}
	l.dial(addr, l.lease/4)
}

// mayHaveMovedTo reports whether the next connection should go to an announced successor. A host that has handed off closes
// its connections, so one that has only been slow is tried once more.
func (l *link) mayHaveMovedTo(successor string) bool {
	return l.host == successor || !l.timedOut || l.failures > 0
}

func (l *link) newConn(addr, host string, timeout time.Duration) *Conn {
	return &Conn{Addr: addr, session: l.session, host: host, dialled: l.now, timeout: timeout, lastPing: l.now, timeoutAt: l.now + timeout}
}

// owns reports whether conn is one of the link's connections.
func (l *link) owns(conn *Conn) bool { return conn == l.conn || conn == l.fallback.conn }

// progressed notes a sign of life on a connection that has had no response. The link's connection is not given up while its
// fallback makes progress.
func (l *link) progressed(conn *Conn) {
	if l.fallback.lastResort && conn == l.conn {
		l.cancelFallback()
	}
	if !l.bye {
		conn.progressed(l.now)
		l.conn.timeoutAt = max(l.conn.timeoutAt, conn.timeoutAt)
	}
}

// takeOver makes the connections of a standby link this link's own. The link must have none.
func (l *link) takeOver(standby *link) {
	l.conn, l.fallback = standby.conn, standby.fallback
	standby.conn, standby.fallback = nil, fallback{}
	if conn := l.conn; !conn.awaitsResponse() { // The connection is ready, so only a round trip is left.
		conn.timeout = l.lease/4 + l.roundTrip
		conn.dialled, conn.lastPing, conn.timeoutAt = l.now, l.now, l.now+conn.timeout
	}
}

// connected notes that conn can send. It becomes the link's only connection.
func (l *link) connected(conn *Conn) {
	if conn == l.fallback.conn {
		l.useFallback()
	} else {
		l.cancelFallback()
	}
}

// responded notes a response on conn, which shows where the session is.
func (l *link) responded(conn *Conn, resp *guests.Response) {
	conn.answered, conn.hostClock = true, clockSample{local: l.now, remote: resp.Clock}
	l.roundTrip = conn.timer.stop(l.now, resp.Echo, l.roundTrip)
	if !l.bye {
		conn.timeoutAt = wire.Never
	}
	if resp.Host != "" {
		conn.host = resp.Host
		if resp.Host != conn.Addr {
			l.dir.proxy = conn.Addr
		}
	}
	l.host, l.failures = conn.host, 0
	delete(l.dir.faults, conn.Addr)
}

// redirect follows a handoff. The next connection goes to the successor.
func (l *link) redirect(successor string) {
	l.disconnect()
	l.host, l.failures = successor, 0
}

// sayBye has the next request end the session.
func (l *link) sayBye() {
	l.bye, l.conn.pingDue, l.conn.timeoutAt = true, true, l.now+min(l.lease/4, maxByeWait)+l.roundTrip
}

// fail handles the end of a connection, and reports whether the host seems unreachable. It does not if the link has
// another connection to try, or if the host had been responding, since a reset says nothing about the host.
func (l *link) fail(conn *Conn, fault wire.Fault) (unreachable bool) {
	if conn.Addr == l.dir.proxy && !conn.helloSent {
		l.dir.rotateProxy()
	}
	if l.continueWithout(conn) {
		l.dir.faults[conn.Addr] = fault
		return false
	}
	l.disconnect()
	if l.timedOut = fault.TimedOut; conn.answered {
		return false
	}
	l.dir.faults[conn.Addr] = fault
	l.retryAt = l.now - conn.delay // The time for which the proxy was held back counts towards the pause.
	if l.failures++; l.failures > 1 {
		l.retryAt += l.dialPause()
	}
	return true
}

// continueWithout reports whether the link goes on with its other connection, and if so closes the one that has failed.
func (l *link) continueWithout(failed *Conn) bool {
	switch f := &l.fallback; {
	case failed == f.conn:
		l.close(&f.conn)
		f.dialAt = l.now + l.dialPause()
	case f.allowed && !f.tried:
		l.dialFallback()
		l.useFallback()
	case f.conn != nil:
		l.useFallback()
	default:
		return false
	}
	return true
}

func (l *link) dialFallback() {
	f := &l.fallback
	f.tried, f.conn = true, l.newConn(l.dir.proxy, l.conn.host, f.timeout)
	f.conn.delay = l.now - l.conn.dialled
	l.network.Dial(f.conn)
}

// useFallback closes the link's connection, and puts the fallback in its place.
func (l *link) useFallback() {
	conn := l.fallback.conn
	if l.bye {
		conn.pingDue, conn.timeoutAt = l.conn.pingDue, l.conn.timeoutAt
	}
	l.fallback.conn = nil
	l.disconnect()
	l.conn = conn
}

// cancelFallback closes the fallback, and allows no other until the next dial.
func (l *link) cancelFallback() {
	l.close(&l.fallback.conn)
	l.fallback.allowed = false
}

// disconnect closes all of the link's connections.
func (l *link) disconnect() {
	l.cancelFallback()
	l.close(&l.conn)
}

// close closes the connection in a field of the link, if there is one, and clears the field.
func (l *link) close(field **Conn) {
	if conn := *field; conn != nil {
		conn.closed, *field = true, nil
		l.network.Disconnect(conn)
	}
}

// deadline returns when the link is next due to dial or to ping.
func (l *link) deadline(pingInterval time.Duration) wire.Time {
	switch {
	case l.conn == nil:
		return l.retryAt
	case l.bye:
		return l.fallback.due()
	}
	return min(l.fallback.due(), l.conn.nextPing(pingInterval))
}
