package host

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
)

func TestAQuotaAdmitsUpToItsOwnLimitAndTheHosts(t *testing.T) {
	q := quota{host: &usage{}}
	q.add(guests.MaxWeight - 1)
	require.True(t, q.admits(1))
	require.False(t, q.admits(2))
	q.remove(guests.MaxWeight - 1)
	require.Zero(t, *q.host)

	q.host.weight = guests.MaxHostWeight - 1
	require.True(t, q.admits(1))
	require.False(t, q.admits(2))
}

func TestEachGuestMayLeaveAFewRefusalsUnreadAtAFullHost(t *testing.T) {
	q := quota{host: &usage{calls: 2 * guests.MaxHostWeight}}
	q.add(1)
	for range refusalAllowance {
		require.True(t, q.admitsRefusal())
		q.add(0)
	}
	require.False(t, q.admitsRefusal())
}
