package metrics_test

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/metrics"
	"github.com/peerlock/peerlock/mutex/mutextest"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile("../" + path)
	require.NoError(t, err)
	return string(text)
}

func submatches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// exported returns the name of each series that the collectors export, and of each metric.
func exported(t *testing.T) (series, names []string) {
	synctest.Test(t, func(t *testing.T) {
		node, registry := mutextest.New(t, 1).Node(0), prometheus.NewPedanticRegistry()
		registry.MustRegister(metrics.NewCollector(node), metrics.ByPrefix(node))
		families, err := registry.Gather()
		require.NoError(t, err)
		for _, family := range families {
			name := family.GetName()
			if names = append(names, name); family.GetMetric()[0].GetHistogram() == nil {
				series = append(series, name)
			} else {
				series = append(series, name+"_bucket", name+"_count", name+"_sum")
			}
		}
	})
	return series, names
}

func TestEachQueryNamesMetricsThatExist(t *testing.T) {
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, "deploy/monitoring/grafana.json")), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	rules := read(t, "deploy/monitoring/alerts.yaml")
	queries := submatches(`(?m)^ +expr: (.*)`, rules)
	require.Len(t, queries, strings.Count(rules, "- alert:"))
	for _, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets)
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, variable.Query)
		}
	}

	series, _ := exported(t)
	for _, query := range queries {
		// A metric is any word that has the package's prefix or that a selector follows.
		named := slices.Concat(submatches(`(peerlock\w*)`, query), submatches(`(\w+)[{\[]`, query))
		require.NotEmpty(t, named, query)
		require.Subset(t, series, named, query)
	}
}

func TestTheManualHasEachAlertAndEachMetric(t *testing.T) {
	rules, manual := read(t, "deploy/monitoring/alerts.yaml"), read(t, "docs/monitoring.md")
	alerts, links := submatches(`- alert: (\w+)`, rules), submatches(`runbook_url: \S+/docs/monitoring.md#(\w+)`, rules)
	require.NotEmpty(t, alerts)
	require.Equal(t, strings.ToLower(strings.Join(alerts, " ")), strings.Join(links, " "))
	require.Subset(t, submatches(`(?m)^### (\w+)`, manual), alerts)
	require.Subset(t, submatches(`alertname: (\w+)`, read(t, "deploy/monitoring/alerts_test.yaml")), alerts)

	_, names := exported(t)
	for _, name := range names {
		require.Contains(t, manual, "`"+strings.TrimPrefix(name, "peerlock_")+"`")
	}
}
