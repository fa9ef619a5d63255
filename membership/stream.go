package membership

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A stream is what a node knows of its connections to and from one process of a peer.
//
// Messages normally go on the stream alone. A busy program reads its streams seconds late, and on a link that loses
// packets TCP waits for seconds between its tries. Either would cost the lease. So when pings are answered late on the
// stream, messages also go as datagrams for a while (rule L7).
type stream struct {
	*env
	received  wire.Time     // When the latest message came on the stream.
	echoed    wire.Time     // When the newest ping that has been answered on the stream was sent.
	tried     wire.Time     // When an answer last came on the stream, or the connections were last replaced.
	lateAt    wire.Time     // When an answer was last found to be overdue on the stream.
	usualTrip time.Duration // The round trip to the peer when nothing holds messages up.

	member bool   // The newest view lists the process.
	serial uint64 // The highest serial number among the datagrams that have come from the process.
}

// newStream returns the stream of a process that has sent nothing yet.
func newStream(e *env) stream {
	return stream{env: e, received: longAgo, echoed: longAgo, tried: longAgo, lateAt: longAgo, usualTrip: e.timing.lease() / 4}
}

// onMessage notes a message from the process. An answer is a pong to any ping that this node has sent there.
func (s *stream) onMessage(c *wire.Control, answer bool) {
	if !c.IsDatagram() {
		s.received = s.now
	}
	if !answer {
		return
	}
	// The usual round trip falls at once and rises slowly, so that a few late answers do not pass for a long link.
	s.usualTrip = min(s.now-c.Echo.Sent, s.usualTrip+s.timing.lease()/200, s.timing.lease()/4)
	if !c.IsDatagram() {
		s.echoed, s.tried = max(s.echoed, c.Echo.Sent), s.now
	}
}

// review notices that an answer is overdue. It sets no timer, since it runs before each round of pings.
func (s *stream) review(status *wire.Status) {
	s.member = status != nil && s.newest != nil && s.newest.Index(status.Incarnation) >= 0
	// The ping after the one that was answered has had its usual round trip, and three quarters of a period more.
	if s.echoed != longAgo && s.now > s.echoed+s.timing.pingPeriod()*7/4+s.usualTrip {
		s.lateAt = s.now
	}
}

// lagging reports whether the stream is late at present.
func (s *stream) lagging() bool { return s.now < s.lateAt+s.timing.lease()/2 }

// slow reports whether messages to the peer also go as datagrams.
func (s *stream) slow() bool { return s.now < s.lateAt+s.timing.slowMemory() && s.alive() }

// alive reports whether the stream has brought a message lately. Datagrams count only while it has, because lock
// messages need a stream. A member has holds to lose, so its stream may be silent for much longer than a newcomer's.
func (s *stream) alive() bool {
	if s.member {
		return s.now < s.received+s.timing.streamTimeout()
	}
	return s.now < s.received+2*s.timing.lease()
}

// needsRedial reports, once for each wait, that the stream has brought no answer for too long.
func (s *stream) needsRedial() bool {
	overdue := s.tried != longAgo && s.now >= s.tried+wire.SlowRedial(s.timing.lease())
	if overdue {
		s.tried = s.now
	}
	return overdue
}

// accept reports whether a datagram from the process counts, and if so remembers its serial number (rule L8).
func (s *stream) accept(serial uint64) bool {
	if serial <= s.serial {
		s.cfg.Marks.Hit("membership: a datagram was replayed or overtaken")
		return false
	}
	if !s.alive() {
		s.cfg.Marks.Hit("membership: a datagram came while the stream was dead")
		return false
	}
	s.serial = serial
	return true
}
