package guests_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/guests/host"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// holders opens sessions at the first of the members, with a hold in each.
func holders(count int, members ...*member) (conns []*host.Conn) {
	for range count {
		conn, _ := members[0].open()
		members[0].Receive(conn, guests.Request{Calls: acquireCall(1, locks.Spec{Name: fmt.Sprint(len(conns))})})
		conns = append(conns, conn)
	}
	exchange(members...)
	return conns
}

// announced returns the connections that m has a successor's address for, with that address.
func (m *member) announced(conns []*host.Conn) map[*host.Conn]string {
	successors := map[*host.Conn]string{}
	for _, conn := range conns {
		if resp, ok := m.Pull(conn).(*guests.Response); ok && resp.Successor != "" {
			successors[conn] = resp.Successor
		}
	}
	return successors
}

// prepare plays the guests of a closing member, which connect to their successors as soon as they are told.
func prepare(conns []*host.Conn, members ...*member) {
	for told := members[0].announced(conns); len(told) > 0; told = members[0].announced(conns) {
		for conn, successor := range told {
			members[0].Receive(conn, guests.Request{Prepared: successor})
		}
		exchange(members...)
	}
}

func TestTheGuestsOfAClosingHostPrepareByTurns(t *testing.T) {
	members := newMembers(2)
	a := members[0]
	conns := holders(100, members...)
	a.close()
	exchange(members...)
	told := a.announced(conns)
	require.Len(t, told, 4)

	a.Receive(conns[0], guests.Request{Prepared: told[conns[0]]})
	exchange(members...)
	require.Len(t, a.announced(conns), 1, "a guest that has prepared ends its turn")
	a.pass(50 * time.Millisecond)
	exchange(members...)
	require.Len(t, a.announced(conns), 4, "a slow guest loses its turn")

	a.Receive(conns[1], guests.Request{Ping: true})
	assert.Positive(t, a.Pull(conns[1]).(*guests.Response).GuestLease, "the host has stopped renewing")
}

func TestAGuestThatNeverPreparesDelaysAHandoffByTwoLeases(t *testing.T) {
	members := newMembers(2)
	a, conn := members[0], holders(1, members...)[0]
	a.close()
	for range 4 {
		exchange(members...)
		require.False(t, a.Done())
		a.Receive(conn, guests.Request{Ping: true})
		a.pass(lease / 2)
	}
	exchange(members...)
	require.True(t, a.Done())
}

func TestSuccessorsThatAreFullOfTheirOwnGuestsShareAHandoffByTheirCapacity(t *testing.T) {
	members := newMembers(3)
	a, b, c := members[0], members[1], members[2]
	for i, count := range []int{guests.MaxGuests, guests.MaxGuests - 10} {
		members[i+1].lastID = uint64(i+1) << 32
		for range count {
			members[i+1].open()
		}
	}
	conns := holders(30, members...)
	a.close()
	exchange(members...)
	prepare(conns, members...)
	require.True(t, a.Done())
	assert.Equal(t, []int{guests.MaxGuests + 10, guests.MaxGuests + 10}, []int{b.Guests(), c.Guests()})
}

func TestGuestsPrepareAgainIfTheirSuccessorBeginsToClose(t *testing.T) {
	members := newMembers(3)
	a, b, c := members[0], members[1], members[2]
	conns := holders(4, members...)
	a.close()
	exchange(members...)
	b.close()
	prepare(conns, members...)
	a.pass(lease / 4)
	exchange(members...)
	prepare(conns, members...)
	a.pass(lease / 100)
	exchange(members...)
	require.True(t, a.Done())
	assert.Equal(t, 4, c.Guests())
}

func TestAClosingHostWaitsForAGuestThatIsReconnecting(t *testing.T) {
	members := newMembers(2)
	a := members[0]
	a.Disconnected(holders(1, members...)[0])
	a.close()
	exchange(members...)
	require.False(t, a.Done())
	conn := newHostConn()
	a.Receive(conn, guests.Request{Hello: &guests.Hello{Session: 1, Resume: true}})
	prepare([]*host.Conn{conn}, members...)
	require.True(t, a.Done())
}

// firstBatch closes a host of 130 guests, and returns the connections of the two that it has yet to hand off.
func firstBatch(t *testing.T, members ...*member) (waiting []*host.Conn) {
	a, conns := members[0], holders(130, members...)
	a.close()
	exchange(members...)
	prepare(conns, members...)
	require.Equal(t, []int{2, 128}, []int{a.Guests(), members[1].Guests()})
	require.True(t, a.HandingOff())
	for _, conn := range conns {
		a.Receive(conn, guests.Request{Ping: true})
		if resp, ok := a.Pull(conn).(*guests.Response); ok && resp.GuestLease > 0 {
			waiting = append(waiting, conn)
		}
	}
	return waiting
}

func TestAHostRenewsTheSessionsThatWaitForALaterBatch(t *testing.T) {
	members := newMembers(2)
	require.Len(t, firstBatch(t, members...), 2)
	members[0].pass(lease / 16)
	exchange(members...)
	assert.True(t, members[0].Done())
	assert.False(t, members[0].HandingOff())
	assert.Equal(t, 130, members[1].Guests())
}

func TestALaterBatchWaitsForTheGuestLeaseOfAnEndedHold(t *testing.T) {
	members := newMembers(2)
	a := members[0]
	firstBatch(t, members...)
	require.Equal(t, 2, a.locks.Evict(locks.Target{}))
	a.pass(lease * 7 / 10)
	exchange(members...)
	require.False(t, a.Done())
	a.pass(lease / 5)
	exchange(members...)
	assert.True(t, a.Done())
}

func TestANewViewFreesNoHoldAfterABatchOfIdleSessions(t *testing.T) {
	members := newMembers(2)
	a, b := members[0], members[1]
	for range 128 {
		conn, _ := a.open()
		a.Disconnected(conn)
	}
	conns := holders(1, members...)
	a.close()
	exchange(members...)
	prepare(conns, members...)
	require.Equal(t, []int{1, 0}, []int{a.Guests(), b.Guests()})
	reservedUntil, fences, _ := a.Guarantee(a.lastID)
	require.Len(t, fences, 1)

	view := *a.standing.View
	view.Epoch, view.Base = view.Epoch+1, view.Base+wire.FenceRange
	for _, m := range members {
		m.standing = new(*m.standing)
		m.standing.View = &view
		m.pass(lease / 16)
	}
	var rival locks.Request
	b.locks.Acquire(&rival, locks.Spec{Name: "0"})
	exchange(members...)
	require.Less(t, a.now, reservedUntil)
	assert.Equal(t, locks.Waiting, rival.State())
	assert.False(t, a.Done())
}

func TestAHostWhoseLastGuestsLeaveBeforeTheirBatchMakesPromisesAgain(t *testing.T) {
	members := newMembers(2)
	a := members[0]
	for _, conn := range firstBatch(t, members...) {
		a.Receive(conn, guests.Request{Bye: true})
	}
	exchange(members...)
	require.True(t, a.Done())
	assert.False(t, a.HandingOff())
}

func TestEachBatchHasItsOwnTimeToBeConfirmed(t *testing.T) {
	members := newMembers(2)
	a, conn := members[0], firstBatch(t, members...)[0]
	a.pass(lease / 16)
	a.Settle()
	require.False(t, a.HandingOff())
	require.Nil(t, a.Pull(conn), "the guest could reach the successor before its handoff does")
	require.Equal(t, a.now+lease/16, a.Deadline())
	a.pass(lease / 16)
	a.Settle()
	assert.Equal(t, &guests.Close{Reason: guests.HandedOff, Successor: "10.0.0.2:1"}, a.Pull(conn))
}
