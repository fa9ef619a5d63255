package store

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFullDiskKeepsTheOldState(t *testing.T) {
	s, _ := open(t, t.TempDir())
	require.NoError(t, s.Save(*sample(6)))

	require.NoError(t, os.Symlink("/dev/full", filepath.Join(s.dir, tempFile)))
	require.ErrorIs(t, s.Save(*sample(7)), syscall.ENOSPC)
	_, state := reopen(t, s)
	assert.Equal(t, sample(6), state)
}
