package main

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/peerlock/peerlock/examples/internal/replicatest"
)

func TestMain(m *testing.M) { replicatest.Main(m, main) }

func TestNaiveForksDeadlockAndWithLockAllEveryoneEats(t *testing.T) {
	for _, algorithm := range replicatest.Algorithms {
		t.Run(algorithm, func(t *testing.T) {
			t.Parallel()
			output := replicatest.Run(t, 0, "-algorithm", algorithm)
			assert.Contains(t, output, "One by one: 4 ate and 1 got ErrDeadlock. With LockAll: 5 ate.")
			cycle := regexp.MustCompile(`goes hungry: .*`).FindString(output)
			for seat := range table {
				assert.Contains(t, cycle, fork(seat))
			}
		})
	}
}
