package scenarios

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/format/store"
	"github.com/peerlock/peerlock/mutex"
)

// To open a named pipe hangs in the kernel, as a dead mount does. That takes real time.
func TestADiskThatHangsDoesNotHangClose(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	draft := filepath.Join(dir, "peerlock.state.new")
	require.NoError(t, syscall.Mkfifo(draft, 0o600))
	n, err := mutex.Start(mutex.Config{Bind: "127.0.0.1:0", Expect: 1, Lease: 200 * time.Millisecond, DataDir: dir})
	require.NoError(t, err)

	closed := make(chan error, 1)
	go func() { closed <- n.Close() }()
	select {
	case err := <-closed:
		assert.ErrorContains(t, err, "check its disk")
	case <-time.After(forever):
		t.Fatal("Close hangs")
	}
	_, _, err = store.Open(dir)
	require.ErrorContains(t, err, "another node is using it", "the write may yet land")

	reader, err := os.Open(draft)
	require.NoError(t, err)
	defer reader.Close()
	_, err = io.Copy(io.Discard, reader)
	require.NoError(t, err)
	assert.Eventually(t, func() bool {
		s, _, err := store.Open(dir)
		return err == nil && s.Close() == nil
	}, forever, 10*time.Millisecond, "the directory is freed once the write has ended")
}
