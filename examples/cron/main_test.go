package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/peerlock/peerlock/examples/internal/replicatest"
)

func TestMain(m *testing.M) { replicatest.Main(m, main) }

func TestTheJobRunsOncePerTick(t *testing.T) {
	for _, algorithm := range replicatest.Algorithms {
		t.Run(algorithm, func(t *testing.T) {
			t.Parallel()
			output := replicatest.Run(t, 0, "-algorithm", algorithm)
			assert.Equal(t, len(lags)*ticks, strings.Count(output, "fires"), output)
			assert.Equal(t, strings.Count(output, "Tick"), strings.Count(output, "RUNS"), output)
		})
	}
}
