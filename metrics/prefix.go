package metrics

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/peerlock/peerlock/mutex"
)

// otherNames is the label of the names that have none of the prefixes.
const otherNames = "(other)"

// buckets are those of the histograms of NewCollector, so that the two can be compared.
var buckets = []float64{1e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 60, 600, 3600}

// ByPrefix returns a collector of the waits, holds, timeouts and losses of this node's own calls, with the label "prefix". A
// name counts under the longest prefix that it has, or else under "(other)". So the number of series depends only on the
// number of prefixes.
//
// The collector counts by [mutex.Node.Observe], from this call on and for as long as the node runs. Call it once for a node.
func ByPrefix(node *mutex.Node, prefixes ...string) prometheus.Collector {
	labels := []string{"prefix"}
	histogram := func(name, help string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "peerlock_prefix_" + name, Help: help, Buckets: buckets}, labels)
	}
	counter := func(name, help string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: "peerlock_prefix_" + name, Help: help}, labels)
	}
	waits := histogram("wait_seconds", "How long each granted call waited, by the prefix of the lock's name.")
	holds := histogram("hold_seconds", "How long each hold lasted, by the prefix of the lock's name.")
	timeouts := counter("timeouts_total", "Waits that reached their deadline or maximum, by the prefix of the lock's name.")
	losses := counter("losses_total", "Holds that ended before they were unlocked, by the prefix of the lock's name.")

	// Every series exists from the start, so that its first increase shows in a rate.
	var all []prefixSeries
	add := func(prefix, label string) {
		all = append(all, prefixSeries{
			prefix, waits.WithLabelValues(label), holds.WithLabelValues(label), timeouts.WithLabelValues(label), losses.WithLabelValues(label),
		})
	}
	for _, prefix := range slices.SortedFunc(slices.Values(prefixes), func(a, b string) int { return len(b) - len(a) }) {
		add(prefix, strings.ToValidUTF8(prefix, "\uFFFD"))
	}
	add("", otherNames)

	node.Observe(func(_ context.Context, e mutex.Event) {
		all[slices.IndexFunc(all, func(s prefixSeries) bool { return strings.HasPrefix(e.Name, s.prefix) })].count(&e)
	})
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, c := range []prometheus.Collector{waits, holds, timeouts, losses} {
			c.Collect(out)
		}
	})
}

// A prefixSeries has the series of one prefix.
type prefixSeries struct {
	prefix           string
	waits, holds     prometheus.Observer
	timeouts, losses prometheus.Counter
}

func (s *prefixSeries) count(e *mutex.Event) {
	switch e.Kind {
	case mutex.Granted:
		s.waits.Observe(e.Waited.Seconds())
	case mutex.Released:
		s.holds.Observe(e.Held.Seconds())
	case mutex.Lost:
		s.holds.Observe(e.Held.Seconds())
		s.losses.Inc()
	case mutex.Failed:
		if errors.Is(e.Err, context.DeadlineExceeded) {
			s.timeouts.Inc()
		}
	}
}
