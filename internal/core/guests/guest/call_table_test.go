package guest

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
)

func TestALostHoldKeepsOtherCallersOutUntilItIsReleased(t *testing.T) {
	f := newFixture(t, "a:1")
	hold := f.hold("a:1", "x")
	f.stepTo(f.Certain(hold))
	require.Equal(t, locks.Lost, hold.State())
	require.Same(t, hold, f.Holder("x"))

	require.Equal(t, locks.Refused, f.acquire(locks.Spec{Name: "x", Try: true}).State())
	require.Equal(t, locks.Deadlock, f.acquire(locks.Spec{Name: "x", Within: hold}).State())
	wait := f.acquire(locks.Spec{Name: "x"})
	require.Nil(t, f.sessionOf(wait))

	f.Release(hold)
	f.stepTo(f.now)
	require.NotNil(t, f.sessionOf(wait))
	require.Empty(t, f.calls.names)
}

func TestAHoldThatExpiresIsReleasedAtItsHostAtOnce(t *testing.T) {
	f := newFixture(t, "a:1")
	hold := f.hold("a:1", "x")
	f.ExpireAt(hold, lease/10)
	require.Equal(t, lease/10, f.Certain(hold))
	f.stepTo(lease / 10)
	require.Equal(t, locks.Expired, hold.State())
	require.Equal(t, []uint64{1}, f.serve("a:1").Releases)
}

func TestAStepLooksOnlyAtTheWaitsThatItConcerns(t *testing.T) {
	f := newFixture(t, "a:1")
	x, y := f.hold("a:1", "x"), f.hold("a:1", "y")
	readers := []*locks.Request{f.acquire(locks.Spec{Name: "z", Shared: true}), f.acquire(locks.Spec{Name: "z", Shared: true})}
	f.serve("a:1", "z")
	f.Advance(f.Certain(x))
	f.pool.backoff.until = time.Hour
	var waits []*locks.Request
	for _, spec := range []locks.Spec{{Name: "x"}, {Names: []string{"x", "y"}}, {Name: "z"}, {Name: "free"}} {
		waits = append(waits, new(locks.Request))
		f.Acquire(waits[len(waits)-1], spec)
		require.Len(t, f.calls.backlog.due, 1)
		f.stepTo(f.now)
	}
	for i, lost := range []*locks.Request{x, y, readers[0], readers[1]} {
		f.Release(lost)
		require.Len(t, f.calls.backlog.due, []int{2, 1, 0, 1}[i])
		f.stepTo(f.now)
	}
	f.Release(waits[2])
	require.Len(t, f.calls.backlog.deferred[anyHost], 3, "a cancelled wait is kept")

	f.pool.backoff.until = 0
	f.stepTo(f.now)
	for i, wait := range slices.Delete(waits, 2, 3) {
		require.Equal(t, uint64(i+1), f.calls.byRequest[wait].id, "the waits are out of order")
	}
	require.Empty(t, f.calls.backlog.deferred)
}

func TestADeferredWaitFailsOnceTheHoldAroundItIsLost(t *testing.T) {
	f := newFixture(t, "a:1")
	read := locks.Spec{Name: "x", Shared: true}
	first, outer := f.acquire(read), f.acquire(read)
	f.serve("a:1", "x")
	lost := guests.Update{ID: f.calls.byRequest[first].id, Snapshot: locks.Snapshot{State: locks.Lost}}
	f.Receive(f.conns["a:1"], &guests.Response{Updates: []guests.Update{lost}, Lease: lease})
	inner := f.acquire(locks.Spec{Name: "x", Within: outer})
	require.Equal(t, locks.Waiting, inner.State())
	f.stepTo(f.Certain(outer))
	require.Equal(t, locks.Deadlock, inner.State())
}
