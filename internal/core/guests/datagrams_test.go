package guests_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/guests/host"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// A pingLog is a route that keeps the pings that it is given.
type pingLog struct{ sent []guests.Ping }

func (l *pingLog) Send(p guests.Ping) { l.sent = append(l.sent, p) }
func (*pingLog) Close()               {}

// A datagramTest is a guest that holds "x" at a member, and whose datagrams the test carries by hand.
type datagramTest struct {
	*client
	*testing.T
	m     *member
	at    *host.Conn
	hold  *locks.Request
	pings pingLog
}

func newDatagramTest(t *testing.T) *datagramTest {
	g, requests := newClient(locks.Spec{Name: "x"})
	d := &datagramTest{client: g, T: t, m: newMember(), hold: &requests[0]}
	g.conn.Route = &d.pings
	d.at = g.connect(d.m)
	require.Equal(t, locks.Held, d.hold.State())
	return d
}

// pass moves both clocks on.
func (d *datagramTest) pass(by time.Duration) {
	d.m.pass(by)
	d.Advance(d.m.now)
	d.Settle()
}

// nextPing lets time pass, with nothing on the stream, until the guest sends a ping.
func (d *datagramTest) nextPing() guests.Ping {
	for sent := len(d.pings.sent); len(d.pings.sent) == sent; {
		require.Equal(d, locks.Held, d.hold.State())
		d.pass(d.Settle() - d.m.now)
	}
	return d.pings.sent[len(d.pings.sent)-1]
}

func (d *datagramTest) nextRenewal() guests.Renewal {
	renewal, ok := d.m.Ping(d.nextPing())
	require.True(d, ok)
	return renewal
}

func TestAPromptConnectionCostsNoDatagramAndNoExtraStep(t *testing.T) {
	d := newDatagramTest(t)
	for range 60 {
		require.Equal(t, lease/6, d.Settle()-d.m.now)
		d.pass(lease / 6)
		require.Greater(t, d.Settle()-d.m.now, lease/8, "a timer would fire even if the response came")
		d.send(d.m, d.at)
		d.receive(d.m, d.at)
	}
	assert.Empty(t, d.pings.sent)
}

func TestDatagramsKeepAHoldForFifteenLeasesOfASilentStream(t *testing.T) {
	d := newDatagramTest(t)
	first, began := d.conn, d.m.now
	for d.m.now < began+14*lease {
		d.Renew(first, d.nextRenewal())
		if d.m.now < began+wire.SlowRedial(lease) {
			require.Same(t, first, d.conn, "the guest has given up a host that answers")
		}
	}
	require.NotSame(t, first, d.conn, "the guest has not tried another connection")
	for d.m.now < began+15*lease {
		if renewal, ok := d.m.Ping(d.nextPing()); ok {
			d.Renew(first, renewal)
		}
	}
	_, ok := d.m.Ping(d.nextPing())
	assert.False(t, ok)
}

func TestAHostAnswersNoPingThatIsReplayedOrOvertaken(t *testing.T) {
	d := newDatagramTest(t)
	early, late := d.nextPing(), d.nextPing()
	_, ok := d.m.Ping(late)
	require.True(t, ok)
	d.m.pass(lease - 1)
	for _, ping := range []guests.Ping{early, late} {
		_, ok := d.m.Ping(ping)
		assert.False(t, ok)
	}
	d.m.pass(1)
	assert.Zero(t, d.m.Guests(), "the pings have kept the session")
}

func TestARenewalCountsFromItsPingAndOnlyForItsSession(t *testing.T) {
	d := newDatagramTest(t)
	before, renewal := d.Certain(d.hold), d.nextRenewal()
	d.pass(lease / 20)
	foreign := renewal
	foreign.Session++
	d.Renew(d.conn, foreign)
	require.Equal(t, before, d.Certain(d.hold))
	for range 2 {
		d.Renew(d.conn, renewal)
		require.Equal(t, renewal.Echo+renewal.GuestLease*49/50, d.Certain(d.hold))
		d.pass(lease / 10)
	}
}

func TestARenewalWaitsForTheLossesThatItLists(t *testing.T) {
	d := newDatagramTest(t)
	var other locks.Request
	d.m.standing.Until = d.m.now + lease // The member grants nothing until this lease, which it loses, has ended.
	d.m.standing = &wire.Standing{View: d.m.standing.View, Tenure: 2, Until: time.Hour, Notice: time.Hour}
	before := d.Certain(d.hold)
	d.Renew(d.conn, d.nextRenewal())
	require.Equal(t, before, d.Certain(d.hold), "the loss is still in the stream")

	d.send(d.m, d.at)
	d.receive(d.m, d.at)
	require.Equal(t, locks.Lost, d.hold.State())
	d.Acquire(&other, locks.Spec{Name: "y"})
	for range 12 {
		d.pass(lease / 6)
		d.send(d.m, d.at)
		d.receive(d.m, d.at)
	}
	d.hold, before = &other, d.Certain(&other)
	d.Renew(d.conn, d.nextRenewal())
	assert.Greater(t, d.Certain(&other), before, "a lost hold that is not yet released stops the renewal of another")
}

func TestASuccessorAnswersNoPingBeforeTheGuestHasListedItsHolds(t *testing.T) {
	m := newMember()
	require.True(t, m.Adopt(&locks.Handoff{Session: 1, Guest: &locks.Guest{}}))
	_, ok := m.Ping(guests.Ping{Session: 1, Sent: 1})
	require.False(t, ok)
	m.Receive(newHostConn(), guests.Request{Hello: &guests.Hello{Session: 1, Resume: true, Holds: []uint64{7}}, Sent: 2})
	renewal, _ := m.Ping(guests.Ping{Session: 1, Sent: 3})
	assert.Equal(t, []uint64{7}, renewal.Ended)
}

func TestAHostThatHasHandedOffAnswersNoPing(t *testing.T) {
	members := newMembers(2)
	a := members[0]
	conns := holders(1, members...)
	_, ok := a.Ping(guests.Ping{Session: 1, Sent: 1})
	require.True(t, ok)
	members[1].standing.Until = a.now // The successor cannot confirm, so the host keeps the session.
	a.close()
	exchange(members...)
	prepare(conns, members...)
	require.Equal(t, []int{1, 1}, []int{a.Guests(), members[1].Guests()})
	_, ok = a.Ping(guests.Ping{Session: 1, Sent: 2})
	assert.False(t, ok)
}

func TestDatagramsTakeThePlaceOfMostPingsOnTheConnection(t *testing.T) {
	d := newDatagramTest(t)
	d.Renew(d.conn, d.nextRenewal())
	const leases = 4
	onStream, before := 0, len(d.pings.sent)
	for end := d.m.now + leases*lease; d.m.now < end; {
		d.Renew(d.conn, d.nextRenewal())
		onStream += len(d.send(d.m, d.at))
		d.receive(d.m, d.at)
	}
	assert.LessOrEqual(t, onStream, leases+1)
	assert.LessOrEqual(t, len(d.pings.sent)-before, 6*leases+1)
}

func TestTheConnectionTakesOverInTimeWhenDatagramsStop(t *testing.T) {
	d := newDatagramTest(t)
	d.Renew(d.conn, d.nextRenewal())
	d.Renew(d.conn, d.nextRenewal()) // The datagrams then stop between two of the connection's rare pings.
	first, began, lastDatagram := d.conn, d.m.now, d.m.now
	for d.m.now < began+8*lease {
		d.send(d.m, d.at)
		d.receive(d.m, d.at)
		d.pings.sent = nil
		d.pass(d.Settle() - d.m.now)
		require.Same(t, first, d.conn, "the guest has failed over from a prompt host")
		require.Greater(t, d.Certain(d.hold)-d.m.now, lease/2, "the guest has missed a ping")
		for _, ping := range d.pings.sent {
			renewal, _ := d.m.Ping(ping)
			d.Renew(first, renewal)
			lastDatagram = d.m.now
		}
	}
	assert.Less(t, lastDatagram, began+6*lease)
}
