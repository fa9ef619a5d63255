package migrating

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheWorkEndsBeforeTheOldLockCanExpire(t *testing.T) {
	const ttl = 8 * time.Second
	refuse := func() error { return errors.New("refused") }
	hang := func() error { time.Sleep(time.Hour); return nil } // Go-redis ignores a context's deadline by default.
	for name, test := range map[string]struct {
		good   int // good is the number of renewals that succeed, each after a second.
		then   func() error
		endsAt time.Duration // endsAt is zero if the work never begins.
	}{
		"the first renewal is refused": {0, refuse, 0},
		"the first renewal is late":    {0, hang, 0},
		"a renewal is refused":         {2, refuse, 6 * time.Second},
		"a renewal hangs":              {2, hang, 3*time.Second + ttl*9/10}, // The last good one was sent at 3 s.
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, endedAt := time.Now(), time.Duration(0)
				err := whileRenewed(t.Context(), ttl, func(context.Context) error {
					if test.good--; test.good < 0 {
						return test.then()
					}
					time.Sleep(time.Second)
					return nil
				}, func(ctx context.Context) error {
					<-ctx.Done()
					endedAt = time.Since(start)
					return nil
				})
				require.ErrorIs(t, err, errOldLockLost)
				require.Equal(t, test.endsAt, endedAt)
			})
		})
	}
}

func TestTheOldLockIsRenewedUntilCancelledWorkReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		renewals := 0
		require.NoError(t, whileRenewed(ctx, 8*time.Second, func(ctx context.Context) error {
			renewals++
			return ctx.Err()
		}, func(context.Context) error {
			cancel()
			time.Sleep(21 * time.Second)
			return nil
		}))
		time.Sleep(time.Minute)
		require.Equal(t, 1+10+1, renewals)
	})
}

func TestALossAfterTheLastRenewalIsReported(t *testing.T) {
	var state error
	err := whileRenewed(t.Context(), time.Hour, func(context.Context) error { return state }, func(context.Context) error {
		state = errors.New("deleted")
		return nil
	})
	require.ErrorIs(t, err, errOldLockLost)
}
