package guest

import (
	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/wire"
)

// maxStandbyFailures is how many connections a standby tries. Behind a proxy, some of them reach the host that is closing.
const maxStandbyFailures = 4

// A standby is a second link of a session, which carries nothing yet. It leads to the successor that a closing host has
// announced, so that the handshake is done before the handoff stops the renewals (G4).
type standby struct {
	link
	ready    bool // ready is true once the member has accepted the connection.
	reported bool // reported is true once a request has told the host that the standby has settled.
}

func newStandby(of *link, host string) *standby {
	return &standby{link: link{env: of.env, dir: of.dir, session: of.session, host: host}}
}

// settled reports whether the standby has a connection that is ready, or has given up.
func (sb *standby) settled() bool { return sb.ready || sb.failures >= maxStandbyFailures }

// request returns the one request that a standby connection has.
func (sb *standby) request() (guests.Request, bool) {
	if sb.conn.standbySent {
		return guests.Request{}, false
	}
	sb.conn.standbySent = true
	return guests.Request{Standby: &guests.Standby{Host: sb.host}}, true
}

func (sb *standby) accepted() { sb.ready, sb.conn.timeoutAt = true, wire.Never }

// disconnected handles the end of one of the standby's connections.
func (sb *standby) disconnected(conn *Conn, fault wire.Fault) {
	sb.ready = false
	sb.fail(conn, fault)
}

// maintain dials, and gives up a connection that is overdue.
func (sb *standby) maintain() {
	if conn := sb.conn; conn != nil && sb.now >= conn.timeoutAt {
		sb.disconnected(conn, noAnswer)
	}
	if sb.now >= sb.fallback.due() {
		sb.dialFallback()
	}
	if sb.conn == nil && !sb.settled() && sb.now >= sb.retryAt {
		sb.dial(sb.host, sb.firstTimeout())
	}
}

// deadline returns when maintain next has work.
func (sb *standby) deadline() wire.Time {
	switch {
	case sb.settled():
		return wire.Never
	case sb.conn == nil:
		return sb.retryAt
	}
	return min(sb.fallback.due(), sb.conn.timeoutAt)
}
