package metrics_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/metrics"
	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/mutex/mutextest"
)

func TestCollectorFollowsTheNode(t *testing.T) {
	for _, algorithm := range []mutex.Algorithm{mutex.RicartAgrawala, mutex.TokenRing} {
		t.Run(algorithm.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				follow(t, mutextest.New(t, 1, func(c *mutex.Config) { c.Algorithm = algorithm }).Node(0))
			})
		})
	}
}

func follow(t *testing.T, node *mutex.Node) {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(metrics.NewCollector(node))

	kept, err := node.Lock(t.Context(), "kept")
	require.NoError(t, err)
	_, err = node.TryLock(t.Context(), "kept")
	require.ErrorIs(t, err, mutex.ErrLocked)
	lost, err := node.Lock(t.Context(), "lost")
	require.NoError(t, err)
	lost.ExpireAfter(0)
	require.ErrorIs(t, lost.Unlock(), mutex.ErrLost)

	values := gather(t, registry)
	for name, want := range map[string]float64{
		"ready": 1, "members": 1, "held": 1, "waiting": 0, "lease_seconds": 2, "view_changes_total": 1,
		"grants_total": 2, "refusals_total": 1, "losses_total": 1, "wait_seconds": 2, "hold_seconds": 1,
		"can_lose": 0, "warnings": 0, "losses_by_reason_total expired": 1, "losses_by_reason_total paused": 0,
	} {
		require.Contains(t, values, "peerlock_"+name)
		require.Equal(t, want, values["peerlock_"+name], name)
	}
	require.Positive(t, values["peerlock_lease_remaining_seconds"])

	require.NoError(t, kept.Unlock())
	require.NoError(t, node.Close())
	require.Zero(t, gather(t, registry)["peerlock_ready"])
}

func TestGuestsAreCountedAndHaveMetricsOfTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := mutextest.New(t, 2, func(c *mutex.Config) { c.Guest = c.Name == "node1" })
		_, err := cluster.Node(1).Lock(t.Context(), "kept")
		require.NoError(t, err)
		for i, guests := range []float64{1, 0} {
			registry := prometheus.NewPedanticRegistry()
			registry.MustRegister(metrics.NewCollector(cluster.Node(i)))
			values := gather(t, registry)
			for name, want := range map[string]float64{"guests": guests, "ready": 1, "members": 1, "held": 1, "grants_total": 1} {
				require.Equal(t, want, values["peerlock_"+name], "%s of node %d", name, i)
			}
		}
	})
}

func TestTheMarginIsAMetric(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, registry := mutextest.New(t, 3), prometheus.NewPedanticRegistry()
		registry.MustRegister(metrics.NewCollector(cluster.Node(0)))
		time.Sleep(time.Second)
		require.Subset(t, gather(t, registry), map[string]float64{"peerlock_can_lose": 1, "peerlock_warnings": 0})
		cluster.Crash(2)
		time.Sleep(time.Second)
		require.Subset(t, gather(t, registry), map[string]float64{"peerlock_can_lose": 0, "peerlock_warnings": 1, "peerlock_ready": 1})
	})
}

func TestFailedPartsAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, registry := mutextest.New(t, 1).Node(0), prometheus.NewPedanticRegistry()
		registry.MustRegister(metrics.NewCollector(node))
		tries := 0
		err := node.Share(t.Context(), "work", 1, func(context.Context, int, *mutex.Hold) error {
			if tries++; tries <= 2 {
				return errors.New("bad record")
			}
			return mutex.ErrResign
		})
		require.ErrorIs(t, err, mutex.ErrResign)
		require.Equal(t, 2.0, gather(t, registry)["peerlock_part_failures_total"])
	})
}

// gather checks that each metric is well named, and returns its value or count. A key is a name and its labels' values.
func gather(t *testing.T, registry *prometheus.Registry) map[string]float64 {
	families, err := registry.Gather()
	require.NoError(t, err)
	problems, err := promlint.NewWithMetricFamilies(families).Lint()
	require.NoError(t, err)
	require.Empty(t, problems)
	values := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			key := family.GetName()
			for _, label := range m.GetLabel() {
				key += " " + label.GetValue()
			}
			values[key] = m.GetGauge().GetValue() + m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return values
}
