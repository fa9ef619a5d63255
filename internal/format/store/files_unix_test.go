//go:build unix

package store

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARelativeDirectoryDoesNotGoThroughALinkInPWD(t *testing.T) {
	for dir, want := range map[string]string{"state": "releases/1/state", "../state": "releases/state"} {
		root := t.TempDir()
		current := filepath.Join(root, "current")
		require.NoError(t, os.MkdirAll(filepath.Join(root, "releases/1"), 0o700))
		require.NoError(t, os.Symlink("releases/1", current))
		t.Chdir(current)
		s, _ := open(t, dir)
		require.NoError(t, os.Remove(current))
		require.NoError(t, s.Save(*sample(6)))
		require.FileExists(t, filepath.Join(root, want, stateFile))
	}
}
