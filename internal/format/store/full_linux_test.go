package store

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A limit on the size of this process's files stops a write half-way, as a full disk does.
func TestAFullDiskKeepsTheOldState(t *testing.T) {
	s, _ := open(t, t.TempDir())
	require.NoError(t, s.Save(*sample(6)))

	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 50, Max: usual.Max}))
	err := s.Save(*sample(7))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))

	require.ErrorIs(t, err, syscall.EFBIG)
	_, state := reopen(t, s)
	assert.Equal(t, sample(6), state)
}
