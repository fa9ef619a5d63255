package recipes

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/env"
	"github.com/peerlock/peerlock/metrics"
	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/tracing"
)

func TestTheOtherPagesShowThisCode(t *testing.T) {
	unindented := func(path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return strings.NewReplacer("\r", "", "\t", "").Replace(string(text))
	}
	code := unindented("pages_test.go")
	for _, page := range []string{"README.md", "docs/monitoring.md", "docs/operations.md"} {
		blocks := regexp.MustCompile("(?s)```go\n(.*?)\n```").FindAllStringSubmatch(unindented("../../"+page), -1)
		require.NotEmpty(t, blocks, page)
		for _, block := range blocks {
			assert.True(t, strings.Contains(code, block[1]), "%s has code that is not in this file:\n%s", page, block[1])
		}
	}
}

func TestTheReadmeRunsOnALaptop(t *testing.T) {
	t.Setenv("PEERLOCK_LOCAL", "true")
	store := invoiceFences{}
	require.NoError(t, writeInvoice(t.Context(), store, "42"))
	assert.Positive(t, store["42"])
}

// invoiceFences is a store that keeps only the fence of each invoice's last write.
type invoiceFences map[string]int64

func (s invoiceFences) Write(_ context.Context, invoice string, fence int64) error {
	s[invoice] = fence
	return nil
}

func writeInvoice(ctx context.Context, store invoiceFences, invoice string) error {
	cfg, err := env.Config()
	if err != nil {
		return err
	}
	node, err := mutex.Start(cfg)
	if err != nil {
		return err
	}
	defer node.Close()

	return node.Do(ctx, "invoice/42", func(ctx context.Context, hold *mutex.Hold) error {
		return store.Write(ctx, invoice, hold.Fence()) // ctx ends if the lock is lost.
	})
}

// The code below is only compiled. The packages that it calls have their own tests.

var _ = func(err error) {
	if lost, ok := errors.AsType[*mutex.LostError](err); ok && lost.Reason == mutex.Paused {
		log.Printf("lost %q because this process did not run", lost.Name)
	}
}

var _ = func(node *mutex.Node) {
	stop := node.Observe(func(ctx context.Context, e mutex.Event) {
		if e.Kind == mutex.Granted && e.Waited > time.Second {
			slog.WarnContext(ctx, "slow lock", "name", e.Name, "waited", e.Waited, "behind", e.Behind)
		}
	})
	defer stop()
}

var _ = func(node *mutex.Node) {
	stop := tracing.Attach(node)
	defer stop() // Before the provider shuts down.

	prometheus.MustRegister(metrics.ByPrefix(node, "invoice/", "orders/"))
}

type taskLister interface {
	ListTasks(ctx context.Context, service string) ([]struct {
		IP      string
		Stopped bool
	}, error)
}

var _ = func(cfg *mutex.Config, platform taskLister) {
	cfg.Roster = func(ctx context.Context) (addrs []string, err error) {
		tasks, err := platform.ListTasks(ctx, "billing") // Read all pages, and use no cache.
		for _, task := range tasks {
			if task.IP != "" && !task.Stopped { // Include those that are starting, stopping or unhealthy.
				addrs = append(addrs, task.IP)
			}
		}
		return addrs, err
	}
}
