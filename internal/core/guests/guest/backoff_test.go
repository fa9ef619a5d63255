package guest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestThePauseDoublesWithEachRoundUpToHalfALease(t *testing.T) {
	const addrs, ms = 3, time.Millisecond
	e := &env{lease: lease, rand: newRand()}
	var b backoff
	for _, pause := range []time.Duration{50 * ms, 100 * ms, 200 * ms, 400 * ms, 500 * ms, 500 * ms} {
		for range addrs {
			require.LessOrEqual(t, b.until, e.now, "an attempt within a round waits")
			b.fail(e, addrs)
		}
		require.GreaterOrEqual(t, b.until-e.now, pause/2)
		require.Less(t, b.until-e.now, pause)
		e.now = b.until
	}
	require.Equal(t, 8*time.Second, b.stretch(time.Second, addrs))
}
