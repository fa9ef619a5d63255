package guest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
)

func TestAWithdrawalGoesToEveryHostUntilOneHasHadItForHalfALease(t *testing.T) {
	var log withdrawalLog
	var cursor withdrawalCursor
	for range guests.MaxWithdrawals + 1 {
		log.append(guests.Withdrawal{Name: "old"})
	}
	require.Len(t, log.take(&cursor), guests.MaxWithdrawals)
	require.Len(t, log.take(&cursor), 1)
	log.trim(&cursor, 0, 0, lease)

	log.append(guests.Withdrawal{Name: "new"})
	require.Len(t, log.take(&cursor), 1)
	log.trim(&cursor, lease, lease/2-1, lease)
	require.Len(t, log.unsent(new(withdrawalCursor)), guests.MaxWithdrawals+2)
	log.trim(&cursor, lease, lease/2, lease)
	require.Equal(t, []guests.Withdrawal{{Name: "new"}}, log.unsent(new(withdrawalCursor)))
	require.Empty(t, log.unsent(&cursor))
}
