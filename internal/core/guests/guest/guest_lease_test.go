package guest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
)

func TestAGuestLeaseCountsFromTheRequestAndNeverShrinks(t *testing.T) {
	const ms = time.Millisecond
	var l guestLease
	require.True(t, l.renew(300*ms, &guests.Response{Echo: 100 * ms, GuestLease: 500 * ms, Lease: lease}, 0))
	want := guestLease{end: 590 * ms, failoverAt: 340 * ms, vouched: true}
	require.Equal(t, want, l)

	require.True(t, l.renew(300*ms, &guests.Response{Echo: 200 * ms, GuestLease: 100 * ms, Lease: lease}, 0))
	require.False(t, l.renew(300*ms, &guests.Response{Echo: 300 * ms, Lease: lease}, 0))
	require.False(t, l.renew(300*ms, &guests.Response{Echo: 301 * ms, GuestLease: 500 * ms, Lease: lease}, 0), "no such request was sent")
	want.short = true
	require.Equal(t, want, l)
}
