package guest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
)

func TestAGrantIsDeliveredOnlyUnderAGuestLease(t *testing.T) {
	f := newFixture(t, "a:1")
	r, conn := f.acquire(locks.Spec{Name: "x"}), f.conns["a:1"]
	f.Pull(conn)
	f.Receive(conn, &guests.Response{Lease: lease, Updates: []guests.Update{{ID: 1, Snapshot: locks.Snapshot{State: locks.Held, Fence: 5}}}})
	require.Equal(t, locks.Waiting, r.State())
	f.serve("a:1")
	require.Equal(t, locks.Held, r.State())
	require.EqualValues(t, 5, r.Fence())
}

func TestACallThatOnlyTheHostHasIsReleased(t *testing.T) {
	f := newFixture(t, "a:1")
	f.serve("a:1")
	f.Receive(f.conns["a:1"], &guests.Response{Lease: lease, Updates: []guests.Update{{ID: 7}}, Answer: &guests.Answer{ID: 8}})
	require.Equal(t, []uint64{7, 8}, f.serve("a:1").Releases)
}

func TestACallOfOnceWaitsForAGuestLeaseAndIsWithdrawnBeforeItsRelease(t *testing.T) {
	f := newFixture(t, "a:1")
	r := f.acquire(locks.Spec{Name: "x", Try: true, Window: time.Hour, Caller: 3})
	require.Empty(t, f.serve("a:1").Calls)
	require.Len(t, f.serve("a:1").Calls, 1)
	f.Release(r)
	require.Equal(t, guests.Request{Withdrawals: []guests.Withdrawal{{Name: "x", Caller: 3, Window: time.Hour}}}, f.serve("a:1"))
	require.Equal(t, []uint64{1}, f.serve("a:1").Releases)
}

// The cluster may drop a successor when its own lease ends, and the old host does not have the successor's grants.
func TestASuccessorsGrantIsNotDeliveredUnderTheOldHostsGuestLease(t *testing.T) {
	f := newFixture(t, "a:1")
	f.hold("a:1", "x")
	wait := f.acquire(locks.Spec{Name: "y"})
	f.Receive(f.conns["a:1"], &guests.Close{Reason: guests.HandedOff, Successor: "b:1"})
	f.stepTo(0)
	req, _ := f.Pull(f.conns["b:1"])
	grant := guests.Update{ID: req.Calls[0].ID, Snapshot: locks.Snapshot{State: locks.Held, Fence: 2}}
	f.Receive(f.conns["b:1"], &guests.Response{Updates: []guests.Update{grant}, GuestLease: lease / 10, Lease: lease})
	require.Equal(t, locks.Waiting, wait.State())
	f.Receive(f.conns["b:1"], &guests.Response{GuestLease: lease * 7 / 10, Lease: lease})
	require.Equal(t, locks.Held, wait.State())
}

func TestAGrantIsNotDeliveredAfterTheGuestLeaseHasEnded(t *testing.T) {
	f := newFixture(t, "a:1")
	r, conn := f.acquire(locks.Spec{Name: "x"}), f.conns["a:1"]
	sent := f.now
	f.Pull(conn)
	f.stepTo(sent + lease/10)
	grant := guests.Update{ID: 1, Snapshot: locks.Snapshot{State: locks.Held, Fence: 5}}
	f.Receive(conn, &guests.Response{Lease: lease, Echo: sent, GuestLease: lease / 20, Updates: []guests.Update{grant}})
	require.Equal(t, locks.Waiting, r.State())
}
