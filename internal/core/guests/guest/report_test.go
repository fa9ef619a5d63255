package guest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
)

func TestAReportTellsAHostThatCannotGrantFromOneThatIsSilent(t *testing.T) {
	f := newFixture(t, "a:1")
	f.Pull(f.conns["a:1"])
	f.Receive(f.conns["a:1"], &guests.Response{Lease: lease, Problem: "no quorum"})
	report := f.Report()
	require.Equal(t, "no quorum", report.HostProblem)
	require.True(t, report.Peers[0].Heard)
	require.Empty(t, report.TimedOut)

	for range 20 {
		f.stepTo(f.Settle())
	}
	report = f.Report()
	require.Empty(t, report.HostProblem)
	require.Equal(t, []string{"a:1"}, report.TimedOut)
	require.Equal(t, "this guest reaches no member (a:1: no answer); check Join", report.Why)
}
