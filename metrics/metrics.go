// Package metrics reports a node to Prometheus. Only programs that import it link Prometheus's client.
//
//	prometheus.MustRegister(metrics.NewCollector(node))
//
// The number of series is fixed, as no label holds the name of a lock or of a peer. [ByPrefix] tells groups of locks apart.
// To register several nodes in one process, tell them apart with [prometheus.WrapRegistererWith].
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/peerlock/peerlock/mutex"
)

// NewCollector returns a collector that reads [mutex.Node.Status] at each scrape, and costs nothing in between.
func NewCollector(node *mutex.Node) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collect(node.Status(), out) })
}

func collect(s mutex.Status, out sink) {
	ready := 0.0
	if s.Ready {
		ready = 1
	}
	out.gauge("ready", "1 if the node can grant locks, and otherwise 0.", ready)
	out.gauge("can_lose", "How many more members may die, whichever they are, with locking going on.", float64(s.CanLose))
	out.gauge("warnings", "Warnings in the node's status, which has their text.", float64(len(s.Warnings)))
	out.gauge("members", "Members in the node's view.", float64(len(s.Members)))
	out.gauge("members_missing", "Members that the node does not hear.", float64(len(s.Missing)))
	out.gauge("lease_seconds", "The lease that the members have agreed on.", s.Lease.Seconds())
	out.gauge("lease_remaining_seconds", "How long the node's holds would last if it were cut off now.", s.Remaining.Seconds())
	out.gauge("waiting", "Calls that wait for a lock.", float64(s.Stats.Waiting))
	out.gauge("held", "Holds that are valid.", float64(s.Stats.Held))
	out.gauge("blocking_hold_seconds", "Age of the oldest hold that a caller has had to wait for, other than those of Lead and Share.", s.Stats.Blocking.Seconds())
	out.gauge("guests", "Guests that lock through the node.", float64(s.Stats.Guests))

	out.counter("grants_total", "Holds granted.", s.Stats.Waits.Count)
	out.counter("refusals_total", "Calls of TryLock or Once that found the lock taken.", s.Stats.Refusals)
	out.counter("losses_total", "Holds that ended before they were unlocked.", s.Stats.Losses)
	byReason := prometheus.NewDesc("peerlock_losses_by_reason_total", "Holds that ended before they were unlocked, by reason.", []string{"reason"}, nil)
	for reason, count := range s.Stats.LossReasons {
		out <- prometheus.MustNewConstMetric(byReason, prometheus.CounterValue, float64(count), reason.String())
	}
	out.counter("deadlocks_total", "Waits that were ended to break a deadlock.", s.Stats.Deadlocks)
	out.counter("part_failures_total", "Functions of Share that returned before their context ended.", s.Stats.PartFailures)
	out.counter("unobserved_events_total", "Events that a function of Observe missed because it was too slow.", s.Stats.Unobserved)
	out.counter("view_changes_total", "Views that the node has installed.", s.Stats.Views)
	out.counter("messages_sent_total", "Lock messages sent, without heartbeats and gossip.", s.Stats.Sent)
	out.counter("messages_received_total", "Lock messages received, without heartbeats and gossip.", s.Stats.Received)

	out.histogram("wait_seconds", "How long each granted call waited.", s.Stats.Waits)
	out.histogram("hold_seconds", "How long each hold lasted.", s.Stats.Holds)
}

type sink chan<- prometheus.Metric

func (out sink) gauge(name, help string, value float64) {
	out <- prometheus.MustNewConstMetric(describe(name, help), prometheus.GaugeValue, value)
}

func (out sink) counter(name, help string, value uint64) {
	out <- prometheus.MustNewConstMetric(describe(name, help), prometheus.CounterValue, float64(value))
}

func (out sink) histogram(name, help string, h mutex.Histogram) {
	buckets := make(map[float64]uint64, len(h.AtMost))
	for bound, count := range h.AtMost {
		buckets[bound.Seconds()] = count
	}
	out <- prometheus.MustNewConstHistogram(describe(name, help), h.Count, h.Seconds, buckets)
}

func describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("peerlock_"+name, help, nil, nil)
}
