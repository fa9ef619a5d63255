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

func (m *member) close() {
	m.locks.Close()
	m.Close()
}

// This test follows the steps in the package's documentation.
func TestAHoldSurvivesTheRestartOfItsHost(t *testing.T) {
	members := newMembers(2)
	a, b := members[0], members[1]
	g, requests := newClient(locks.Spec{Name: "x"})
	conn, hold := g.connect(a, b), &requests[0]
	require.Equal(t, locks.Held, hold.State())
	fence, leaseEnd := hold.Fence(), g.Certain(hold)
	var rival locks.Request
	b.locks.Acquire(&rival, locks.Spec{Name: "x"})

	a.close()
	exchange(a, b)
	first := g.conn
	g.receive(a, conn)
	require.Equal(t, "10.0.0.2:1", g.conn.Addr)
	standby, standbyAtB := g.conn, g.connect(b)
	require.Zero(t, b.Guests(), "the host has not waited for the guest")

	g.conn = first
	g.send(a, conn)
	exchange(a, b)
	require.True(t, a.Done())
	require.Equal(t, 1, b.Guests())

	g.Advance(time.Second + lease/10)
	b.pass(lease / 10)
	require.Equal(t, []guests.HostMessage{&guests.Close{Reason: guests.HandedOff, Successor: "10.0.0.2:1"}}, g.receive(a, conn))
	require.Same(t, first, g.conn, "the guest has dialled again")
	g.conn, conn = standby, standbyAtB
	g.send(b, conn)
	g.receive(b, conn)
	assert.Equal(t, leaseEnd+lease/10, g.Certain(hold))

	next := *b.standing.View
	next.Epoch, next.Base, next.Members = 2, next.Base+wire.FenceRange, next.Members[1:]
	b.standing = &wire.Standing{View: &next, Tenure: 1, Until: time.Hour, Notice: time.Hour}
	b.pass(0)
	g.receive(b, conn)
	assert.Equal(t, []locks.State{locks.Held, locks.Waiting}, []locks.State{hold.State(), rival.State()})
	assert.Equal(t, fence, hold.Fence())

	g.Release(hold)
	g.send(b, conn)
	assert.Equal(t, locks.Held, rival.State())
	assert.Greater(t, rival.Fence(), fence)
}

func TestAHostWithNoSuccessorRevokesAndWaitsForTheHolder(t *testing.T) {
	for name, finish := range map[string]func(*member, *client, *host.Conn, *locks.Request){
		"the holder releases": func(m *member, g *client, conn *host.Conn, hold *locks.Request) {
			g.Release(hold)
			g.send(m, conn)
		},
		"the guest lease ends": func(m *member, _ *client, _ *host.Conn, _ *locks.Request) { m.pass(lease / 10) },
	} {
		m := newMember()
		g, requests := newClient(locks.Spec{Name: "x"})
		conn := g.connect(m)
		m.close()
		exchange(m)
		g.receive(m, conn)
		require.Equal(t, locks.HostClosed, requests[0].State())

		m.pass(lease * 7 / 10)
		exchange(m)
		require.False(t, m.Done(), "the holder has had no time to stop")
		finish(m, g, conn, &requests[0])
		exchange(m)
		require.True(t, m.Done(), name)
	}
}

// A successor knows only the holds that were valid at the handoff.
func TestAResumedSessionReportsTheHoldsThatItLacks(t *testing.T) {
	g, requests := newClient(locks.Spec{Name: "x"})
	m := newMember()
	conn := g.connect(m)
	require.Equal(t, locks.Held, requests[0].State())
	m.Receive(conn, guests.Request{Releases: []uint64{1}}) // The host forgets the hold, and keeps the session.
	g.Disconnected(g.conn, wire.Fault{})
	g.Settle()
	g.connect(m)
	assert.Equal(t, locks.Lost, requests[0].State())
}

func TestNoRenewalOvertakesALoss(t *testing.T) {
	m := newMember()
	conn, _ := m.open()
	for range guests.MaxItems + 1 {
		m.acquire(conn, 0)
	}
	m.standing = &wire.Standing{View: m.standing.View, Tenure: 2, Until: time.Hour, Notice: time.Hour}
	m.pass(time.Millisecond)

	first := m.Pull(conn).(*guests.Response)
	require.Len(t, first.Updates, guests.MaxItems)
	assert.Zero(t, first.GuestLease, "the guest would count on the hold that it has not heard about")
	last := m.Pull(conn).(*guests.Response)
	require.Len(t, last.Updates, 1)
	assert.Equal(t, locks.Lost, last.Updates[0].State)
	assert.Positive(t, last.GuestLease)
}

func TestOnlyAHostThatWillNotServeAGuestRefusesIt(t *testing.T) {
	for reason := range guests.NumCloseReasons {
		g, requests := newClient(locks.Spec{Name: "x"})
		g.Pull(g.conn)
		g.Receive(g.conn, &guests.Close{Reason: reason, Successor: "10.0.0.2:1"})
		g.Settle()
		want := locks.Waiting
		if reason == guests.GuestsNotAllowed || reason == guests.HostFull {
			want = locks.Denied
		}
		assert.Equal(t, want, requests[0].State(), "close reason %d", reason)
	}
}
