//go:build unix

package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/examples/internal/replicatest"
)

func TestMain(m *testing.M) { replicatest.Main(m, main) }

func TestAFrozenHolderWakesAndIsRefused(t *testing.T) {
	for _, algorithm := range replicatest.Algorithms {
		t.Run(algorithm, func(t *testing.T) {
			t.Parallel()
			assert.Regexp(t, `(?s)FROZEN.*writes 110.*writes 120.*wakes.*REFUSED writing 110.*writes 130.*balance is 130`,
				replicatest.Run(t, 0, "-algorithm", algorithm))
		})
	}
}

func TestALaterReadIsEnoughToFenceAWriteOut(t *testing.T) {
	a, err := openAccount(filepath.Join(t.TempDir(), "bank.db"))
	require.NoError(t, err)
	defer a.db.Close()
	require.NoError(t, a.create(100))
	const older, newer = 1 << 62, 1<<62 + 1

	_, err = a.read(t.Context(), newer)
	require.NoError(t, err)
	require.ErrorIs(t, a.write(t.Context(), older, 1), errFenced)
	_, err = a.read(t.Context(), older)
	require.ErrorIs(t, err, errFenced)
	require.NoError(t, a.write(t.Context(), newer, 2))
	balance, err := a.readUnlocked()
	require.NoError(t, err)
	assert.Equal(t, 2, balance)
}
