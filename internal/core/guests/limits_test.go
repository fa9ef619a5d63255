package guests_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/guests/host"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

func TestAHostLimitsItsSessions(t *testing.T) {
	m := newMember()
	var conns []*host.Conn
	for range guests.MaxGuests {
		conn, first := m.open()
		require.IsType(t, &guests.Response{}, first)
		conns = append(conns, conn)
	}
	m.acquire(conns[0], 0)
	m.Disconnected(conns[0])
	_, first := m.open()
	assert.Equal(t, &guests.Close{Reason: guests.HostFull}, first)
	assert.Contains(t, guests.HostFull.Fault().Detail, "limit of 2048 guests")

	m.Disconnected(conns[1])
	_, first = m.open()
	assert.IsType(t, &guests.Response{}, first, "a session with neither a connection nor calls is evicted")
	assert.Equal(t, 1, m.locks.Meter().Held)
	require.NoError(t, m.Check())
}

// heavy is the weight of a large call.
const heavy = 1024

func TestTheWeightOfOneGuestAndOfAllIsBounded(t *testing.T) {
	m := newMember()
	var last guests.Update
	var conn *host.Conn
	for range guests.MaxHostWeight / guests.MaxWeight {
		conn, _ = m.open()
		for range guests.MaxWeight / heavy {
			last = m.acquire(conn, heavy)
			require.Equal(t, locks.Held, last.State)
		}
		refused := m.acquire(conn, 0)
		require.Equal(t, locks.Denied, refused.State)
		require.Contains(t, refused.Why, "16384 names")
	}
	late, _ := m.open()
	assert.Equal(t, locks.Denied, m.acquire(late, 0).State)
	m.Receive(conn, guests.Request{Releases: []uint64{last.ID}})
	assert.Equal(t, locks.Held, m.acquire(late, 0).State)
}

func TestAnAdoptedHoldWeighsItsNames(t *testing.T) {
	successor, old := newMember(), newMember()
	var hold locks.Request
	names := make([]string, guests.MaxWeight)
	for i := range names {
		names[i] = fmt.Sprintf("n%05d", i)
	}
	old.locks.Acquire(&hold, locks.Spec{Name: names[0], Names: names})
	require.Equal(t, locks.Held, hold.State())
	require.True(t, successor.Adopt(&locks.Handoff{Session: 7, Guest: &locks.Guest{Name: "g"}, Holds: []locks.HandoffHold{{ID: 100, Request: &hold}}}))

	conn := newHostConn()
	successor.Receive(conn, guests.Request{Hello: &guests.Hello{Session: 7, Name: "g", Resume: true}})
	successor.Pull(conn)
	assert.Equal(t, locks.Denied, successor.acquire(conn, 0).State)
}

func TestAFastGuestIsReadMoreSlowly(t *testing.T) {
	m := newMember()
	fast, _ := m.open()
	other, _ := m.open()
	began := m.now
	for id := range uint64(2 * guests.MaxRate / heavy) {
		m.pass(m.Receive(fast, guests.Request{Releases: []uint64{id}, Calls: acquireCall(id+1, repeated("s", heavy))}))
	}
	assert.InDelta(t, 1.75, (m.now - began).Seconds(), 0.02)
	assert.Zero(t, m.Receive(other, guests.Request{Ping: true}))
}

func TestAGuestThatReadsNothingIsDisconnected(t *testing.T) {
	m := newMember()
	conn, _ := m.open()
	for id := range uint64(2*guests.MaxWeight + 1) {
		m.Receive(conn, guests.Request{Calls: acquireCall(id+1, locks.Spec{Name: "x"})})
	}
	assert.Equal(t, &guests.Close{Reason: guests.TooManyRefusals}, m.Pull(conn))
	m.pass(lease)
	assert.Zero(t, m.Guests()+m.locks.Meter().Waiting+m.locks.Meter().Held)
}

func TestTheUnreadRefusalsOfAllGuestsAreBounded(t *testing.T) {
	m := newMember()
	ids := make([]uint64, 2*guests.MaxWeight)
	for i := range ids {
		ids[i] = uint64(i + 1)
	}
	claim := func(holds []uint64) guests.HostMessage {
		_, first := m.open(holds...)
		return first
	}
	for range guests.MaxHostWeight / guests.MaxWeight {
		require.IsType(t, &guests.Response{}, claim(ids))
	}
	assert.Equal(t, &guests.Close{Reason: guests.TooManyRefusals}, claim(ids))
	assert.IsType(t, &guests.Response{}, claim(ids[:10]), "a guest with few refusals is disconnected because of the others")
	require.NoError(t, m.Check())
}

func TestMessagesAreBoundedInItemsAndBytes(t *testing.T) {
	long := strings.Repeat("x", wire.MaxLockName)
	for name, most := range map[string]int{"x": guests.MaxItems, long: guests.MaxBytes / len(long)} {
		g, requests := newClient(slices.Repeat([]locks.Spec{{Name: name, Shared: true}}, 2*guests.MaxItems+1)...)
		m, conn := newMember(), newHostConn()
		for _, req := range g.send(m, conn) {
			require.LessOrEqual(t, len(req.Calls), most)
		}
		for _, msg := range g.receive(m, conn) {
			require.LessOrEqual(t, len(msg.(*guests.Response).Updates), guests.MaxItems)
		}
		assert.Equal(t, len(requests), g.Meter().Held)
	}
	_, requests := newClient(locks.Spec{Names: slices.Repeat([]string{long}, guests.MaxBytes/len(long))})
	assert.Contains(t, requests[0].Snapshot().Why, "take fewer at once")
}
