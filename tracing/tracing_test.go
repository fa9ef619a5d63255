package tracing_test

import (
	"context"
	"fmt"
	"os/exec"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/mutex/mutextest"
	"github.com/peerlock/peerlock/tracing"
)

func TestWaitsAndHoldsAreSpansUnderTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, exporter := mutextest.New(t, 3), tracetest.NewInMemoryExporter()
		node, provider := cluster.Node(0), sdk.NewTracerProvider(sdk.WithSyncer(exporter))
		stop := tracing.Attach(node, tracing.WithTracerProvider(provider))
		ctx, request := provider.Tracer("test").Start(t.Context(), "request")
		began := time.Now()

		rival, err := cluster.Node(1).Lock(ctx, "x")
		require.NoError(t, err)
		time.AfterFunc(3*time.Second, func() { _ = rival.Unlock() })
		_, err = node.TryLock(ctx, "x")
		require.ErrorIs(t, err, mutex.ErrLocked)
		_, err = node.Lock(mutex.WithMaxWait(ctx, time.Second), "x")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		var fence int64
		require.NoError(t, node.Do(ctx, "x", func(_ context.Context, hold *mutex.Hold) error {
			fence = hold.Fence()
			time.Sleep(4 * time.Second)
			return nil
		}))
		lost, err := node.Once(ctx, "y\xff", time.Second)
		require.NoError(t, err)
		lost.ExpireAfter(0)
		stop()

		var spans []string
		for _, s := range exporter.GetSpans() {
			require.Equal(t, request.SpanContext(), s.Parent)
			text := fmt.Sprint(s.Name, " ", s.StartTime.Sub(began), "-", s.EndTime.Sub(began), " ", s.Status.Code)
			for _, a := range s.Attributes {
				text += fmt.Sprintf(" %s=%s", a.Key[len("peerlock."):], a.Value.AsString())
			}
			spans = append(spans, text)
		}
		require.Equal(t, []string{
			"peerlock.wait 0s-0s Unset name=x node=node0 outcome=busy behind=node1",
			"peerlock.wait 0s-1s Error name=x node=node0 outcome=timeout behind=node1",
			fmt.Sprint("peerlock.wait 1s-3s Unset name=x node=node0 outcome=granted behind=node1 fence=", fence),
			fmt.Sprint("peerlock.hold 3s-7s Unset name=x node=node0 outcome=released behind=node1 fence=", fence),
			fmt.Sprint("peerlock.wait 7s-7s Unset name=y\uFFFD node=node0 outcome=granted call=Once fence=", lost.Fence()),
			fmt.Sprint("peerlock.hold 7s-7s Error name=y\uFFFD node=node0 outcome=lost call=Once fence=", lost.Fence(), " loss_reason=expired"),
		}, spans)
	})
}

func TestOnlyTheAddOnsLinkTheirLibraries(t *testing.T) {
	linked := func(pkg string) string {
		out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", pkg).Output()
		require.NoError(t, err)
		return string(out)
	}
	require.NotRegexp(t, "opentelemetry|prometheus", linked("../mutex"))
	own := linked(".")
	require.Contains(t, own, "go.opentelemetry.io/otel/trace")
	require.NotRegexp(t, "otel/sdk|prometheus", own)
}
