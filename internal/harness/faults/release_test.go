//go:build linux || darwin

package faults

import (
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/procs"
	"github.com/peerlock/peerlock/mutex"
)

// A node that refuses another version gives one of these remedies.
const (
	adviceOfRelease = "upgrade one release at a time"
	adviceOfCurrent = "upgrade it, since all nodes, guests and commands of a cluster need the same version"
)

// An upgrade is one way to replace the nodes a, b and c of the release, in that order.
type upgrade struct {
	algorithm    mutex.Algorithm
	disks        bool
	newAddresses bool
	kill         bool // kill ends a and b with SIGKILL. If they close instead, the release lets c go on alone.
	loneSeed     bool // loneSeed gives only a an Expect, and puts only a in Join. So a could found a cluster by itself.
	roster       bool
}

func TestARollingUpgradePausesAndNeverHasTwoHolders(t *testing.T) {
	procs.NeedRelease(t)
	t.Parallel()
	for name, u := range map[string]upgrade{
		"disks":                             {disks: true},
		"disks, kills and new addresses":    {algorithm: mutex.TokenRing, disks: true, kill: true, newAddresses: true},
		"no disks":                          {algorithm: mutex.TokenRing},
		"no disks, kills and new addresses": {kill: true, newAddresses: true},
		"a lone seed with a disk, at a new address": {loneSeed: true, disks: true, newAddresses: true},
		"a lone seed and no disks":                  {algorithm: mutex.TokenRing, loneSeed: true},
		"a roster, and new addresses too":           {roster: true, newAddresses: true},
	} {
		t.Run(name, u.run)
	}
}

func (u upgrade) run(t *testing.T) {
	t.Parallel()
	const lease = time.Second
	dir := t.TempDir()
	c := procs.New(t, procs.Setup{Code: procs.Released, Algorithm: u.algorithm, Lease: lease, AllowGuests: true})
	if u.roster {
		c.Template.Roster = filepath.Join(dir, "roster")
	}
	for _, name := range []string{"a", "b", "c"} {
		u.start(c, name, procs.AnyPort, dir)
	}
	c.AwaitView("a", "b", "c")
	before := c.Running["c"].Lock("x")

	var waiters []procs.Pending[int64]
	for _, name := range []string{"a", "b"} {
		p := u.replace(c, name, dir, u.kill)
		waiters = append(waiters, procs.Begin[int64](p, "LockBriefly", "x"), procs.Begin[int64](p, "LockBriefly", "y"))
		awaitStatus(t, p, adviceOfCurrent, true)
		time.Sleep(2 * lease) // That is long enough to found a cluster.
		require.False(t, p.Status().Ready, "%s grants beside a node of the release", name)
	}
	c.AwaitLog("c", adviceOfRelease)
	awaitStatus(t, c.StartGuest("new-guest", "c"), adviceOfCurrent, true)
	c.Kill("new-guest")
	assert.Contains(t, c.CommandAt(procs.Current, "c", "status").Exits(exitUnavailable), adviceOfCurrent)
	assert.Contains(t, c.CommandAt(procs.Released, "a", "status").Exits(exitUnavailable), adviceOfRelease)

	if !u.kill { // The hold of a guest outlasts its host, so the new nodes must wait for it.
		c.Template.Code = procs.Released
		c.StartGuest("guest", "c").Lock("y")
	}
	u.replace(c, "c", dir, true)
	for _, waiter := range waiters {
		assert.Greater(t, waiter.Wait(), before)
	}
	c.AwaitView("a", "b", "c")
	c.Running["c"].LockBriefly("x")
}

// exitUnavailable is the command's exit code when it reaches no node.
const exitUnavailable = 69

func (u upgrade) start(c *procs.Cluster, name, bind, dir string) *procs.Process {
	switch {
	case u.roster:
	case u.loneSeed && name == "a":
		c.Template.Expect, c.Template.Join = 1, []string{}
	case u.loneSeed:
		c.Template.Expect, c.Template.Join = 0, []string{c.Running["a"].Addr}
	default:
		c.Template.Expect = 3
	}
	if !u.disks {
		return c.Start(name, bind, "")
	}
	return c.Start(name, bind, filepath.Join(dir, name))
}

// replace stops a node of the release, and starts it again from this code.
func (u upgrade) replace(c *procs.Cluster, name, dir string, kill bool) *procs.Process {
	bind := c.Running[name].Addr
	if u.newAddresses {
		bind = procs.AnyPort
	}
	if kill {
		c.Kill(name)
	} else {
		c.Close(name)
	}
	c.Template.Code = procs.Current
	return u.start(c, name, bind, dir)
}

func TestRecordedTracesAreDrawnAsTheReleaseDrawsThem(t *testing.T) {
	procs.NeedRelease(t)
	t.Parallel()
	traces, err := filepath.Glob("../../format/trace/testdata/*-*.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, traces)
	for _, trace := range traces {
		// The look of a diagram may change, but not the events in it. Each has a title.
		events := func(code procs.Code) []string {
			svg := code.Command(t, nil, "diagram", trace).Exits(0)
			return slices.Sorted(slices.Values(regexp.MustCompile(`<title>.*?</title>`).FindAllString(svg, -1)))
		}
		want := events(procs.Released)
		require.Greater(t, len(want), 10, trace)
		assert.Equal(t, want, events(procs.Current), trace)
	}
}
