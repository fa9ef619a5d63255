package guest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
)

func TestCloseKeepsAHoldForAsLongAsItWasCertainUnderALongerLease(t *testing.T) {
	f := newFixture(t, "a:1")
	r := f.hold("a:1", "x")
	certain := f.Certain(r)
	f.Receive(f.conns["a:1"], &guests.Response{Echo: f.now, GuestLease: lease / 10, Lease: lease / 5})
	f.Close()
	f.stepTo(certain - 1)
	require.Equal(t, locks.Held, r.State())
	require.Equal(t, certain, f.Certain(r))
}
