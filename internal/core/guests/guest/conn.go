package guest

import (
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A Network carries a guest's connections. It is called from inside the machine, which it must not call.
type Network interface {
	// Dial connects to conn.Addr. Once connected, the driver calls Pull until it has nothing, and passes what arrives to
	// Receive. It reports a failure to Disconnected.
	Dial(conn *Conn)
	// Wake says that Pull may have a request.
	Wake(conn *Conn)
	// Disconnect closes a connection or stops dialling it. It is called once for each Dial.
	Disconnect(conn *Conn)
}

// A Conn is the guest's end of a connection. It belongs to one session. Once it is closed, the machine ignores it.
type Conn struct {
	Addr string // Addr is the address to dial, which is a member's or a proxy's.

	session   *session
	host      string        // host is the own address of the member that the connection is meant to reach, or has reached.
	delay     time.Duration // delay is how long after the direct connection a fallback was dialled. It is zero in others.
	helloSent bool
	answered  bool // answered is true if the latest message from the host was a response.
	closed    bool

	lastPing  wire.Time // lastPing is when the latest ping fell due, or when the connection was dialled.
	pingDue   bool      // pingDue is true until that ping is pulled.
	timeoutAt wire.Time // timeoutAt is when the connection is given up. It is wire.Never while no response is awaited.

	hostClock   clockSample
	withdrawals withdrawalCursor
}

// pingIfDue pings an established connection once interval has passed. The host then has timeout to respond.
func (c *Conn) pingIfDue(now wire.Time, interval, timeout time.Duration) {
	if c.answered && now >= c.lastPing+interval {
		c.pingDue, c.lastPing, c.timeoutAt = true, now, min(c.timeoutAt, now+timeout)
	}
}

// deadline returns when the connection is next due to ping or to time out.
func (c *Conn) deadline(interval time.Duration) wire.Time {
	if !c.answered {
		return c.timeoutAt
	}
	return min(c.timeoutAt, c.lastPing+interval)
}

// A clockSample relates the host's clock to the guest's: when the guest's showed local, the host's showed at least remote.
type clockSample struct{ local, remote wire.Time }

// earliest returns the least that the host's clock can have shown when the guest's showed t.
func (s clockSample) earliest(t wire.Time) wire.Time {
	return s.remote + (t - s.local) - maxDrift(t-s.local)
}
