package guest

import (
	"testing"

	"github.com/stretchr/testify/require"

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
