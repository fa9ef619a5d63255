package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/examples/internal/replicatest"
)

func TestMain(m *testing.M) { replicatest.Main(m, main) }

func TestNoTicketIsSoldTwice(t *testing.T) {
	t.Parallel()
	for _, algorithm := range replicatest.Algorithms {
		t.Run(algorithm, func(t *testing.T) {
			t.Parallel()
			output := replicatest.Run(t, 0, "-algorithm", algorithm)
			assert.Contains(t, output, algorithm)
			assert.Equal(t, stock, strings.Count(output, "sells ticket"), output)
			assert.Regexp(t, `(?s)sells ticket.*KILLED while holding.*sells ticket.*none twice`, output)
		})
	}
}

func TestWithoutTheLockTicketsAreOversold(t *testing.T) {
	t.Parallel()
	assert.Regexp(t, `(?s)AGAIN.*OVERSOLD`, replicatest.Run(t, 1, "-no-lock"))
}

func TestMistakenArgumentsAreExplained(t *testing.T) {
	assert.Contains(t, replicatest.Run(t, 2, "-algorithm", "paxos"), "token-ring")
	assert.Contains(t, replicatest.Run(t, 2, "token-ring"), "takes only flags")
}

func TestTheAuditMissesNeitherGapNorRepeat(t *testing.T) {
	l := ledger{t.TempDir()}
	for ticket := 1; ticket < stock; ticket++ {
		require.NoError(t, l.record(ticket))
	}
	require.ErrorContains(t, l.audit(), "23 of 24")
	require.NoError(t, l.record(stock))
	require.NoError(t, l.audit())
	require.NoError(t, l.record(7))
	require.ErrorContains(t, l.audit(), "25 customers paid for 24 tickets")
}
