package metrics_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/metrics"
	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/mutex/mutextest"
)

func TestByPrefixCountsUnderTheLongestPrefixInFixedSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, registry := mutextest.New(t, 1).Node(0), prometheus.NewPedanticRegistry()
		registry.MustRegister(metrics.ByPrefix(node, "invoice/", "invoice/big/", "orders/", "orders/", "\xff"))
		series := len(gather(t, registry))

		for i := range 100 {
			for _, name := range []string{"invoice/", "invoice/big/", "invoice/big/x", "user"} {
				require.NoError(t, node.Do(t.Context(), fmt.Sprint(name, i), func(context.Context, *mutex.Hold) error { return nil }))
			}
		}
		hold, err := node.Lock(t.Context(), "orders/1")
		require.NoError(t, err)
		_, err = node.Lock(mutex.WithMaxWait(t.Context(), time.Second), "orders/1")
		require.Error(t, err)
		_, err = node.TryLock(t.Context(), "orders/1")
		require.Error(t, err)
		hold.ExpireAfter(0)
		time.Sleep(time.Second)

		values := gather(t, registry)
		require.Len(t, values, series)
		require.Subset(t, values, map[string]float64{
			"peerlock_prefix_wait_seconds invoice/": 100, "peerlock_prefix_hold_seconds invoice/big/": 200, "peerlock_prefix_wait_seconds (other)": 100,
			"peerlock_prefix_hold_seconds orders/": 1, "peerlock_prefix_timeouts_total orders/": 1, "peerlock_prefix_losses_total orders/": 1,
			"peerlock_prefix_timeouts_total invoice/": 0, "peerlock_prefix_losses_total invoice/": 0,
		})
	})
}
