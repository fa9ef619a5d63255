//go:build linux || darwin

package faults

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/procs"
	"github.com/peerlock/peerlock/mutex"
)

// startWithDisks starts the nodes a, b and c. It returns a directory in which each has a DataDir with its name.
func startWithDisks(t *testing.T, algorithm mutex.Algorithm) (*procs.Cluster, string) {
	dir := t.TempDir()
	c := procs.New(t, procs.Setup{Expect: 3, Algorithm: algorithm})
	for _, name := range []string{"a", "b", "c"} {
		c.Start(name, procs.AnyPort, filepath.Join(dir, name))
	}
	return c, dir
}

func killAll(c *procs.Cluster) {
	for _, name := range c.Names() {
		c.Kill(name)
	}
}

func TestTwoOfThreeAreEnoughAfterAPowerCut(t *testing.T) {
	t.Parallel()
	c, dir := startWithDisks(t, mutex.TokenRing)
	before := slices.Max(procs.OnAll[int64](c, "LockBriefly", "x"))
	killAll(c)
	for _, name := range []string{"b", "c"} {
		c.Start(name, procs.AnyPort, filepath.Join(dir, name))
	}
	assert.Greater(t, slices.Min(procs.OnAll[int64](c, "LockBriefly", "x")), before)
}

func TestADataDirThatIsDeletedIsWrittenAgain(t *testing.T) {
	t.Parallel()
	c, dir := startWithDisks(t, mutex.RicartAgrawala)
	a, b := c.Running["a"], c.Running["b"]
	fence := a.Lock("x")
	b.LockBriefly("y")

	// Node a can create its directory again at once. Node b cannot, while a file has the directory's name.
	for _, name := range []string{"a", "b"} {
		require.NoError(t, os.Rename(filepath.Join(dir, name), filepath.Join(dir, "deleted-"+name)))
	}
	obstacle := filepath.Join(dir, "b")
	require.NoError(t, os.WriteFile(obstacle, nil, 0o600))
	c.AwaitLog("a", "has lost its files while in use")
	awaitStatus(t, b, "not a directory", true)
	awaitStatus(t, a, "b cannot save to its DataDir", true)
	procs.Refuses[int64](c.Running["c"], "Try", "x", mutex.ErrLocked)

	require.NoError(t, os.Remove(obstacle))
	awaitStatus(t, b, "cannot save", false)
	awaitStatus(t, a, "cannot save", false)
	assert.Equal(t, fence, a.Held("x"))

	// Two nodes can found a cluster only if one of their directories remembers the last.
	killAll(c)
	c.Start("b", procs.AnyPort, filepath.Join(dir, "b"))
	assert.Greater(t, c.Start("c", procs.AnyPort, "").LockBriefly("x"), fence)
	assert.FileExists(t, filepath.Join(dir, "a", "peerlock.state"))
}
