//go:build linux || darwin

package faults

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/rig/procs"
	"github.com/peerlock/peerlock/mutex"
)

// bothWays runs a test with the release first and this code second, and the other way round.
func bothWays(t *testing.T, test func(t *testing.T, first, second procs.Code)) {
	procs.NeedRelease(t)
	t.Parallel()
	t.Run("released then current", func(t *testing.T) { test(t, procs.Released, procs.Current) })
	t.Run("current then released", func(t *testing.T) { test(t, procs.Current, procs.Released) })
}

// Each node holds its own name from its start to its next restart, and so while both others restart.
func TestHoldsAreKeptThroughARolloutAndBack(t *testing.T) {
	procs.NeedRelease(t)
	t.Parallel()
	procs.OnBothAlgorithms(t, func(t *testing.T, algorithm mutex.Algorithm) {
		names, fences := []string{"a", "b", "c"}, map[string]int64{}
		dataDirs := map[string]string{"a": t.TempDir(), "b": t.TempDir()} // c has none.
		c := procs.New(t, procs.Setup{Code: procs.Released, Expect: 3, Algorithm: algorithm})
		for _, name := range names {
			c.Start(name, procs.AnyPort, dataDirs[name])
		}
		for _, name := range names {
			fences[name] = c.Running[name].Lock(name)
		}

		for _, c.Template.Code = range []procs.Code{procs.Current, procs.Released} {
			for i, name := range names {
				old := c.Running[name]
				waiter := procs.Begin[int64](c.Running[names[(i+1)%len(names)]], "Touch", name)
				closing := procs.Begin[procs.None](old, "Close", procs.None{})
				old.Unlock(name)
				closing.Wait()
				c.Kill(name)
				assert.Greater(t, waiter.Wait(), fences[name])

				fences[name] = c.Start(name, old.Addr, dataDirs[name]).Lock(name)
				c.AwaitView(names...)
				for _, holder := range names {
					for _, p := range c.Running {
						procs.Refuses[int64](p, "Try", holder, mutex.ErrLocked)
					}
					require.Equal(t, fences[holder], c.Running[holder].Held(holder))
				}
				procs.OnAll[int64](c, "Touch", "passed round")
			}
		}
	})
}

func TestMixedFaults(t *testing.T) {
	procs.NeedRelease(t)
	randomFaults(t, true)
}

func TestEachReleaseOpensTheOthersDataDir(t *testing.T) { bothWays(t, powerCut) }

func decode[T any](t *testing.T, text string) (value T) {
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func TestEachReleasesCommandWorksOnTheOthersNodes(t *testing.T) {
	const busy, lost = 75, 76
	bothWays(t, func(t *testing.T, command, nodes procs.Code) {
		t.Parallel()
		c := procs.New(t, procs.Setup{Code: nodes, Expect: 3})
		for _, name := range []string{"a", "b", "c"} {
			c.Start(name, procs.AnyPort, "")
		}
		before := procs.OnAll[int64](c, "Touch", "x")
		ask := func(node, words string) *procs.Command { return c.Ask(command, node, strings.Fields(words)...) }
		hold := func(node, words string) (run *procs.Command, fence int64) { // Until its input ends.
			run = c.Ask(command, node, append(strings.Fields(words), "--", "sh", "-c", "echo $PEERLOCK_FENCE; exec cat")...)
			return run, decode[int64](t, run.Line())
		}

		status := decode[mutex.Status](t, ask("a", "status --json").Exits(0))
		assert.Equal(t, c.Names(), status.Members)

		writer, fence := hold("a", "run x")
		assert.Greater(t, fence, slices.Max(before))
		procs.Refuses[int64](c.Running["b"], "Try", "x", mutex.ErrLocked)
		ask("b", "run --try x -- true").Exits(busy)
		for _, words := range []string{"who x --json", "locks --json"} {
			claims := decode[mutex.Inspection](t, ask("c", words).Exits(0)).Claims
			require.Len(t, claims, 1)
			assert.Equal(t, mutex.Claim{Name: "x", Node: "a", State: "held", Fence: fence, Since: claims[0].Since}, claims[0])
		}

		for _, kind := range []struct{ holders, rival string }{
			{"run --shared y", "run --try y -- true"},
			{"run --limit 2 y", fmt.Sprintf("run --limit 2 --timeout %v y -- true", status.Lease)},
		} {
			first, _ := hold("b", kind.holders)
			second, _ := hold("c", kind.holders)
			ask("a", kind.rival).Exits(busy)
			first.EndInput().Exits(0)
			second.EndInput().Exits(0)
		}

		// That wait took a lease, so the writer still has its hold only if its renewals work.
		assert.Contains(t, ask("b", "evict a").Exits(0), "1 hold")
		writer.Exits(lost)
		assert.Greater(t, c.Running["b"].Touch("x"), fence)

		c.Running["a"].Lock("z")
		c.Freeze("b") // Both at once, so that the view has no time to shrink.
		c.Freeze("c")
		c.Kill("b")
		c.Kill("c")
		procs.Call[time.Duration](c.Running["a"], "Cancelled", "z")
		time.Sleep(status.Lease / 10) // A holder is told this long before the lease ends.
		ask("a", "status").Exits(1)
		ask("a", "recover --yes").Exits(0)
		ask("a", "run x -- true").Exits(0)
	})
}

func TestWhatTheReleaseCannotDoIsSaid(t *testing.T) {
	procs.NeedRelease(t)
	t.Parallel()
	c := procs.New(t, procs.Setup{Code: procs.Released, Expect: 2})
	old := c.Start("old", procs.AnyPort, "")
	c.Template.Code = procs.Current
	c.Start("new", procs.AnyPort, "").Lock("pear")
	fence := old.Lock("peach")
	old.Lock("plum")
	ask := func(node, words string) *procs.Command { return c.Ask(procs.Current, node, strings.Fields(words)...) }

	assert.Contains(t, ask("old", "run --once 1h job -- true").Exits(69), "cannot serve --once")
	ask("old", "run --once 1h --addr "+old.Addr+","+c.Running["new"].Addr+" job -- true").Exits(0)
	ask("old", "run --note dropped --try job -- true").Exits(75)
	assert.Contains(t, ask("old", "evict --lock peach").Exits(1), "too old for --lock")
	assert.Contains(t, ask("new", "evict --lock peach").Exits(1), `"old" holds the lock, and is too old`)
	assert.Equal(t, fence, old.Held("peach"))
	for node := range c.Running {
		assert.Len(t, decode[mutex.Inspection](t, ask(node, "locks --prefix pea --json").Exits(0)).Claims, 2)
	}
}

// The job ignores SIGTERM, and its successor fails if it is still there.
func TestAJobOnAMemberOfTheReleaseDiesBeforeTheNextStarts(t *testing.T) {
	procs.NeedRelease(t)
	t.Parallel()
	for name, strike := range map[string]func(*procs.Cluster){
		"killed":  func(c *procs.Cluster) { c.Kill("a") },
		"frozen":  func(c *procs.Cluster) { c.Freeze("a") },
		"closed":  func(c *procs.Cluster) { procs.Begin[procs.None](c.Running["a"], "Close", procs.None{}) },
		"evicted": func(c *procs.Cluster) { c.Ask(procs.Current, "b", "evict", "a").Exits(0) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := procs.New(t, procs.Setup{Code: procs.Released, Expect: 3})
			for _, name := range []string{"a", "b", "c"} {
				c.Start(name, procs.AnyPort, "")
			}
			holder := c.Ask(procs.Current, "a", "run", "x", "--", "sh", "-c", "trap '' TERM; echo $$; exec sleep 60")
			next := c.Ask(procs.Current, "b", "run", "x", "--", "sh", "-c", "! kill -0 "+holder.Line())
			strike(c)
			next.Exits(0)
			assert.Contains(t, holder.Exits(76), "so the command was stopped")
		})
	}
}

func TestTheReleasesTracesAreDrawn(t *testing.T) {
	procs.NeedRelease(t)
	t.Parallel()
	procs.OnBothAlgorithms(t, func(t *testing.T, algorithm mutex.Algorithm) {
		dir := t.TempDir()
		procs.Released.Command(t, nil, "demo", "--algorithm", algorithm.String(), "--turns=1", "--work=50ms", "--trace-dir", dir).Exits(0)
		traces, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
		require.NoError(t, err)
		require.Len(t, traces, 3)

		// The look of a diagram may change, but not the events in it. Each has a title.
		events := func(code procs.Code) []string {
			svg := code.Command(t, nil, append([]string{"diagram"}, traces...)...).Exits(0)
			return regexp.MustCompile(`<title>.*?</title>`).FindAllString(svg, -1)
		}
		want := events(procs.Released)
		require.Greater(t, len(want), 10)
		assert.ElementsMatch(t, want, events(procs.Current))
	})
}
