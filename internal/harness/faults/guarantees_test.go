//go:build linux || darwin

package faults

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/history"
	"github.com/peerlock/peerlock/internal/harness/procs"
	"github.com/peerlock/peerlock/mutex"
)

func TestMain(m *testing.M) { procs.Main(m) }

// onThreeNodes runs a test on three new processes with default settings, for each algorithm.
func onThreeNodes(t *testing.T, cuts *procs.Cuts, test func(t *testing.T, c *procs.Cluster)) {
	t.Parallel()
	procs.OnBothAlgorithms(t, func(t *testing.T, algorithm mutex.Algorithm) {
		c := procs.New(t, procs.Setup{Expect: 3, Algorithm: algorithm, Cuts: cuts})
		for _, name := range []string{"a", "b", "c"} {
			c.Start(name, procs.AnyPort, "")
		}
		c.AwaitView("a", "b", "c")
		test(t, c)
	})
}

// awaitStatus waits until the reason or the warnings in the status of p have some text, or until they no longer have.
func awaitStatus(t *testing.T, p *procs.Process, text string, has bool) {
	t.Helper()
	procs.Eventually(t, "the status changes about "+text, func() bool {
		s := p.Status()
		return strings.Contains(fmt.Sprint(s.Why, s.Warnings), text) == has
	})
}

func TestAllThreeAreNeededAtFirstAndThenAnyTwo(t *testing.T) {
	t.Parallel()
	const lease = time.Second
	c := procs.New(t, procs.Setup{Expect: 3, Lease: lease})
	a := c.Start("a", procs.AnyPort, "")
	waiter := procs.Begin[int64](a, "LockBriefly", "x")
	b := c.Start("b", procs.AnyPort, "")
	time.Sleep(2 * lease) // That is long enough to found a cluster.
	awaitStatus(t, b, "2 of 3 expected nodes have met", true)

	last := procs.Now()
	c.Start("c", procs.AnyPort, "")
	waiter.Wait()
	before := slices.Max(procs.OnAll[int64](c, "LockBriefly", "x"))
	for _, hold := range c.History() {
		assert.Greater(t, hold.From, last+lease, "the last founder did not wait for a lease")
	}

	c.Close("c")
	a.LockBriefly("x")
	c.Close("b")
	awaitStatus(t, a, "1 of 3 seeds is no quorum", true)
	procs.Refuses[int64](a, "Try", "x", mutex.ErrNoQuorum)
	assert.Greater(t, c.Start("c", procs.AnyPort, "").LockBriefly("x"), before)
}

func TestAnUnguardedCounterIsExact(t *testing.T) {
	onThreeNodes(t, nil, func(t *testing.T, c *procs.Cluster) {
		path := filepath.Join(t.TempDir(), "counter")
		require.NoError(t, os.WriteFile(path, make([]byte, 8), 0o600))
		procs.OnAll[procs.None](c, "Count", path)
		number, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.EqualValues(t, 3*procs.Counters*procs.Increments, binary.BigEndian.Uint64(number))
		assert.Len(t, c.History(), 3*procs.Counters*procs.Increments)
	})
}

// takeOver has node a hold x while node b waits for it. It injects a fault, and returns once b has held x.
func takeOver(t *testing.T, c *procs.Cluster, inject func()) {
	first := c.Running["a"].Lock("x")
	waiter := procs.Begin[int64](c.Running["b"], "LockBriefly", "x")
	inject()
	assert.Greater(t, waiter.Wait(), first)
}

func requireLost(p *procs.Process, name string) {
	procs.Refuses[int64](p, "Held", name, mutex.ErrLost)
	procs.Refuses[procs.None](p, "Unlock", name, mutex.ErrLost)
}

func TestAKilledHolderIsReplacedAndComesBack(t *testing.T) {
	onThreeNodes(t, nil, func(t *testing.T, c *procs.Cluster) {
		addr := c.Running["a"].Addr
		takeOver(t, c, func() { c.Kill("a") })
		c.Start("a", addr, "").LockBriefly("x")
	})
}

func TestAFrozenHolderIsReplacedAndComesBack(t *testing.T) {
	onThreeNodes(t, nil, func(t *testing.T, c *procs.Cluster) {
		a := c.Running["a"]
		takeOver(t, c, func() { c.Freeze("a") })
		c.Thaw("a")
		requireLost(a, "x")
		a.LockBriefly("x")
	})
}

func TestACutOffHolderIsCancelledBeforeTheNextGrant(t *testing.T) {
	out, in := links([]string{"a"}, []string{"b", "c"}), links([]string{"b", "c"}, []string{"a"})
	t.Parallel()
	for name, cut := range map[string][]procs.Link{"both ways": slices.Concat(out, in), "outbound": out, "inbound": in} {
		t.Run(name, func(t *testing.T) {
			onThreeNodes(t, &procs.Cuts{}, func(t *testing.T, c *procs.Cluster) {
				a := c.Running["a"]
				takeOver(t, c, func() { c.Cut(cut...) })
				cancelled, holds := procs.Call[time.Duration](a, "Cancelled", "x"), c.History()
				next := slices.IndexFunc(holds, func(h history.Hold) bool { return h.Node == "b" })
				assert.Less(t, cancelled, holds[next].From)
				requireLost(a, "x")
				c.Heal()
				a.LockBriefly("x")
			})
		})
	}
}

func TestAClosingHolderKeepsItsNameUntilItUnlocks(t *testing.T) {
	onThreeNodes(t, nil, func(t *testing.T, c *procs.Cluster) {
		a := c.Running["a"]
		takeOver(t, c, func() {
			closing := procs.Begin[procs.None](a, "Close", procs.None{})
			procs.Call[time.Duration](a, "Cancelled", "x")
			procs.Refuses[int64](c.Running["c"], "Try", "x", mutex.ErrLocked)
			a.Unlock("x")
			closing.Wait()
		})
		c.AwaitView("b", "c")
	})
}

func TestAHoldOutlivesOtherNodesComingAndGoing(t *testing.T) {
	onThreeNodes(t, nil, func(t *testing.T, c *procs.Cluster) {
		b := c.Running["b"]
		fence := b.Lock("x")
		waiter := procs.Begin[int64](c.Running["c"], "LockBriefly", "x")

		c.Template.Expect = 0
		c.Start("d", procs.AnyPort, "").LockBriefly("y")
		c.AwaitView("a", "b", "c", "d")
		assert.Equal(t, fence, b.Held("x"))

		procs.Call[procs.None](c.Running["a"], "Close", procs.None{})
		c.AwaitView("b", "c", "d")
		assert.Equal(t, fence, b.Held("x"))

		c.Kill("d")
		c.AwaitView("b", "c")
		assert.Equal(t, fence, b.Held("x"))

		b.Unlock("x")
		assert.Greater(t, waiter.Wait(), fence)
	})
}

func TestFencesRiseAfterRestartsWithNoDisk(t *testing.T) {
	t.Parallel()
	for _, victims := range [][]string{{"a", "b"}, {"a", "b", "c"}} {
		t.Run(fmt.Sprint(len(victims), " of 3"), func(t *testing.T) {
			onThreeNodes(t, nil, func(t *testing.T, c *procs.Cluster) {
				before, addrs := c.Running["a"].Lock("x"), map[string]string{}
				for _, name := range victims {
					addrs[name] = c.Running[name].Addr
					c.Kill(name)
				}
				for _, name := range victims {
					c.Start(name, addrs[name], "")
				}
				assert.Greater(t, slices.Min(procs.OnAll[int64](c, "LockBriefly", "x")), before)
			})
		})
	}
}

func TestCancelledWaitsLeaveNothingAndOneTryWins(t *testing.T) {
	onThreeNodes(t, nil, func(t *testing.T, c *procs.Cluster) {
		assert.Positive(t, slices.Max(procs.OnAll[int](c, "CancelWaits", procs.None{})), "no wait was cancelled")
		for _, p := range c.Running {
			stats := p.Status().Stats
			assert.Zero(t, stats.Waiting)
			assert.Zero(t, stats.Held)
		}
		for _, name := range procs.HotNames {
			procs.OnAll[int64](c, "LockBriefly", name)
		}

		for round := range 30 {
			name := fmt.Sprint("try/", round)
			tries := map[procs.Pending[int64]]*procs.Process{}
			for _, p := range c.Running {
				tries[procs.Begin[int64](p, "Try", name)], tries[procs.Begin[int64](p, "Try", name)] = p, p
			}
			var winners []*procs.Process
			for try, p := range tries {
				if _, err := try.Result(); err == nil {
					winners = append(winners, p)
				} else {
					require.ErrorContains(t, err, mutex.ErrLocked.Error())
				}
			}
			require.Len(t, winners, 1, name)
			winners[0].Unlock(name)
		}
	})
}
