//go:build linux || darwin

package faults

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/rig/procs"
	"github.com/peerlock/peerlock/mutex"
)

// trioWithDisks starts a, b and c. Each has the DataDir of its name in the folder that it returns.
func trioWithDisks(t *testing.T, algorithm mutex.Algorithm) (*procs.Cluster, string) {
	dir := t.TempDir()
	c := procs.New(t, procs.Setup{Expect: 3, Algorithm: algorithm})
	for _, name := range []string{"a", "b", "c"} {
		c.Start(name, procs.AnyPort, filepath.Join(dir, name))
	}
	return c, dir
}

func powerCut(c *procs.Cluster) {
	for _, name := range c.Names() {
		c.Kill(name)
	}
}

func TestTwoOfThreeAreEnoughAfterAPowerCut(t *testing.T) {
	t.Parallel()
	c, dir := trioWithDisks(t, mutex.TokenRing)
	before := slices.Max(procs.OnAll[int64](c, "Touch", "x"))
	powerCut(c)
	for _, name := range []string{"b", "c"} {
		c.Start(name, procs.AnyPort, filepath.Join(dir, name))
	}
	assert.Greater(t, slices.Min(procs.OnAll[int64](c, "Touch", "x")), before)
}

func TestADataDirThatIsDeletedIsWrittenAgain(t *testing.T) {
	t.Parallel()
	c, dir := trioWithDisks(t, mutex.RicartAgrawala)
	a, b := c.Running["a"], c.Running["b"]
	fence := a.Lock("x")
	b.Touch("y")

	// Nothing keeps a from making its directory again. A file is in the way of b's, for a while.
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
	powerCut(c)
	c.Start("b", procs.AnyPort, filepath.Join(dir, "b"))
	assert.Greater(t, c.Start("c", procs.AnyPort, "").Touch("x"), fence)
	assert.FileExists(t, filepath.Join(dir, "a", "peerlock.state"))
}
