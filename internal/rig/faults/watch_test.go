//go:build linux || darwin

package faults

import (
	"context"
	"iter"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/rig/procs"
	"github.com/peerlock/peerlock/mutex"
)

func TestALeaderOfTheReleaseIsWatched(t *testing.T) {
	procs.NeedRelease(t)
	t.Parallel()
	c := procs.New(t, procs.Setup{Code: procs.Released, Expect: 1})
	old := c.Start("old", procs.AnyPort, "")
	fence := old.Lock("x")

	node, err := mutex.Start(mutex.Config{Bind: procs.AnyPort, Join: []string{old.Addr}, Secret: c.Template.Secret})
	require.NoError(t, err)
	defer func() { require.NoError(t, node.Close()) }()
	ctx, cancel := context.WithTimeout(t.Context(), procs.Patience)
	defer cancel()
	next, stop := iter.Pull2(node.WatchLeader(ctx, "x"))
	defer stop()
	sees := func(name string, fence int64) {
		claim, err, _ := next()
		require.NoError(t, err)
		require.Equal(t, name, claim.Node)
		require.Equal(t, fence, claim.Fence)
	}
	sees("old", fence)
	old.Unlock("x")
	sees("", 0)
	sees("old", old.Lock("x"))
}
