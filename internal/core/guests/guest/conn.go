package guest

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A Network carries a guest's connections. It is called from inside the machine, which it must not call.
type Network interface {
	// Dial connects to conn.Addr. Once connected, the driver calls Pull until it has nothing, and passes what arrives to
	// Receive. It reports a failure to Disconnected, and each sign of life before it has connected to Progressed.
	Dial(conn *Conn)
	// Wake says that Pull may have a request.
	Wake(conn *Conn)
	// Disconnect closes a connection or stops dialling it. It is called once for each Dial.
	Disconnect(conn *Conn)
}

// A Conn is the guest's end of a connection. It belongs to one session. Once it is closed, the machine ignores it.
type Conn struct {
	Addr string // Addr is the address to dial, which is a member's or a proxy's.
	// Route is set by the driver, within a step and before the first Pull. It is nil if no datagrams can be sent.
	Route Route

	session     *session
	host        string        // host is the own address of the member that the connection is meant to reach, or has reached.
	delay       time.Duration // delay is how long after the direct connection a fallback was dialled. It is zero in others.
	helloSent   bool
	standbySent bool
	relayable   bool // relayable is true if the Hello lets the member at Addr relay the connection (G5).
	answered    bool // answered is true if the latest message from the host was a response.
	closed      bool

	dialled wire.Time     // dialled is when the connection was dialled.
	timeout time.Duration // timeout is how long the host may be silent at first, before it has responded.

	lastPing  wire.Time // lastPing is when the latest ping fell due, or when the connection was dialled.
	pingDue   bool      // pingDue is true until that ping is pulled.
	timeoutAt wire.Time // timeoutAt is when the connection is given up. It is wire.Never while no response is awaited.

	timer       roundTripTimer
	hostClock   clockSample
	withdrawals withdrawalCursor
}

// progressed notes a sign of life from a host that has not responded yet. The host may then be silent for the timeout, and
// for as long again as the connection has taken so far. So a connection to a far or busy host is not given up and made
// again, which would be no quicker.
func (c *Conn) progressed(now wire.Time) {
	c.timeoutAt = max(c.timeoutAt, now+c.timeout+(now-c.dialled))
}

// pingIfDue pings an established connection once interval has passed. The host then has timeout to respond.
func (c *Conn) pingIfDue(now wire.Time, interval, timeout time.Duration) {
	if now >= c.nextPing(interval) {
		c.pingDue, c.lastPing, c.timeoutAt = true, now, min(c.timeoutAt, now+timeout)
	}
}

func (c *Conn) awaitsResponse() bool { return c.timeoutAt != wire.Never }

// nextPing returns when the connection is next due to ping, or wire.Never.
func (c *Conn) nextPing(interval time.Duration) wire.Time {
	if !c.answered {
		return wire.Never
	}
	return c.lastPing + interval
}

// A roundTripTimer times one ping of a connection at a time.
type roundTripTimer struct {
	running bool
	sent    wire.Time // sent is when the ping that is being timed was sent.
	samples int
}

func (t *roundTripTimer) start(now wire.Time) {
	if !t.running {
		t.running, t.sent = true, now
	}
}

// stop returns the new estimate of the round trip after a response. The first sample of a connection replaces the old one.
func (t *roundTripTimer) stop(now, echo wire.Time, estimate time.Duration) time.Duration {
	if !t.running || echo < t.sent {
		return estimate
	}
	t.running, t.samples = false, t.samples+1
	return estimate + (now-t.sent-estimate)/time.Duration(min(t.samples, 8))
}

// A clockSample relates the host's clock to the guest's: when the guest's showed local, the host's showed at least remote.
type clockSample struct{ local, remote wire.Time }

// earliest returns the least that the host's clock can have shown when the guest's showed t.
func (s clockSample) earliest(t wire.Time) wire.Time {
	return s.remote + (t - s.local) - maxDrift(t-s.local)
}
