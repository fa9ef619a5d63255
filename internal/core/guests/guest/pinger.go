package guest

import (
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/wire"
)

// pingLeases is for how many leases a guest goes on sending datagrams after its connection was last late.
const pingLeases = 5

// A Route carries datagrams to the member at which a connection's handshake ended, even after that connection has broken.
// The driver passes the answers to [Machine.Renew]. A Route is called from inside the machine, which it must not call.
type Route interface {
	Send(guests.Ping)
	// Close frees whatever Send has needed. A route that has never sent may be dropped without it.
	Close()
}

// A pinger renews a session's guest lease by datagrams while its connection is late or broken (G6). Otherwise it sends
// nothing, and needs no timer: it notices lateness when the connection's next ping is due.
type pinger struct {
	*env
	via *Conn // via is the latest connection on which the host has responded, if it has a route. It may be closed.

	streamEcho wire.Time     // streamEcho is the latest Echo of a response.
	streamPing wire.Time     // streamPing is when the oldest unanswered ping on the connection fell due, or else the latest ping.
	echo       wire.Time     // echo is the latest Echo of a response or a renewal.
	quickest   time.Duration // quickest is about the shortest recent round trip. It shows the distance, and not the load.
	latest     time.Duration // latest is the round trip of the latest renewal.

	activeUntil wire.Time // activeUntil is when the pinger stops sending, unless the connection is late again.
	retryAt     wire.Time // retryAt is the earliest time for the next ping.
	aliveUntil  wire.Time // aliveUntil is the time until which the latest renewal shows that the host is alive.
}

// responded notes a response on the session's connection.
//
// The route of a relayed connection leads to the relay, which may later become the successor. Its renewals would then cover
// grants that the old host has sent and has ended since. So the pinger uses no connection that may have been relayed.
func (p *pinger) responded(conn *Conn, echo wire.Time) {
	if conn != p.via {
		p.stop()
		if p.quickest = p.now - echo; conn.Route != nil && !conn.relayable {
			p.via = conn
		}
	}
	if echo > p.streamEcho {
		p.streamEcho = echo
		p.heard(echo)
	}
}

// renewed notes a renewal that is the latest so far. The host is taken for alive until the next one is overdue.
func (p *pinger) renewed(echo wire.Time) {
	p.heard(echo)
	p.latest, p.aliveUntil = p.now-echo, p.now+p.lease/2
}

func (p *pinger) heard(echo wire.Time) {
	p.echo, p.quickest = max(p.echo, echo), min(p.now-echo, p.quickest+p.lease/256)
}

// timeoutOf returns when a connection of the session is given up. A host that answers datagrams is given much longer: it is
// busy or the link is lossy, and a new connection would fare worse.
func (p *pinger) timeoutOf(conn *Conn) wire.Time {
	if conn.timeoutAt >= p.aliveUntil || p.via == nil || conn.host != p.via.host {
		return conn.timeoutAt
	}
	return min(p.aliveUntil, conn.timeoutAt+wire.SlowRedial(p.lease))
}

// maintain sends a ping if one is due. Interval is the time between two pings on the connection.
func (p *pinger) maintain(s *session, interval time.Duration) {
	if p.via == nil {
		return
	}
	if p.streamEcho >= p.streamPing {
		p.streamPing = p.via.lastPing
	}
	late := p.streamEcho < p.streamPing && p.now >= p.streamPing+p.lease/16+min(p.quickest, p.lease/3)
	if p.via.closed || late {
		p.activeUntil = p.now + pingLeases*p.lease
	}
	if p.now >= p.deadline(interval) {
		p.via.Route.Send(guests.Ping{Session: s.id, Sent: p.now})
		p.retryAt = p.now + p.retryGap(s.guestLease.end-p.now)
	}
}

// retryGap returns how long to wait for the answer to a ping. The gap shrinks with what is left of the guest lease, so that
// about twenty pings fit in it. It is longer if answers have been slow, since more pings would only add to the host's load.
func (p *pinger) retryGap(left time.Duration) time.Duration {
	if left <= 0 {
		return p.lease / 6
	}
	return max(min(left/8, p.lease/16), min(p.latest, left/3), p.lease/64)
}

// streamInterval returns the time between two pings on the connection, which is usually interval. While datagrams renew the guest
// lease, one ping in a lease is enough to see whether the connection is still late. So an overloaded host gets less work
// from its guests, and not twice as much.
func (p *pinger) streamInterval(interval time.Duration) time.Duration {
	if p.streamResumesAt() != wire.Never {
		return p.lease
	}
	return interval
}

// streamResumesAt returns when the connection goes back to its usual interval, or wire.Never if it has that interval. The guest
// must be stepped then, since no datagram may be due any more.
func (p *pinger) streamResumesAt() wire.Time {
	if at := min(p.aliveUntil, p.activeUntil); p.now < at {
		return at
	}
	return wire.Never
}

// deadline returns when the next ping is due, or wire.Never.
func (p *pinger) deadline(interval time.Duration) wire.Time {
	if at := max(p.echo+interval, p.retryAt); max(at, p.now) < p.activeUntil {
		return at
	}
	return wire.Never
}

// stop closes the route. Renewals that are still on their way are then ignored.
func (p *pinger) stop() {
	if p.via != nil {
		p.via.Route.Close()
	}
	p.via, p.activeUntil, p.aliveUntil = nil, 0, 0
}
