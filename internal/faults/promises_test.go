//go:build linux || darwin

package faults

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

// trio runs a test on three fresh processes with default settings, for each algorithm.
func trio(t *testing.T, cuts *Cuts, test func(t *testing.T, c *cluster)) {
	t.Parallel()
	onBothAlgorithms(t, func(t *testing.T, algorithm mutex.Algorithm) {
		c := newCluster(t, setup{Expect: 3, Algorithm: algorithm, Cuts: cuts})
		for _, name := range []string{"a", "b", "c"} {
			c.start(name, anyPort, "")
		}
		c.awaitView("a", "b", "c")
		test(t, c)
	})
}

// Every fence that these tests see is also in the history, which the cluster checks at the end.
func (p *process) lock(name string) int64  { p.t.Helper(); return call[int64](p, "Lock", name) }
func (p *process) touch(name string) int64 { p.t.Helper(); return call[int64](p, "Touch", name) }
func (p *process) held(name string) int64  { p.t.Helper(); return call[int64](p, "Held", name) }
func (p *process) unlock(name string)      { p.t.Helper(); call[None](p, "Unlock", name) }

// onAll makes the same call on every process at once, and waits for them all.
func onAll[R, A any](c *cluster, method string, argument A) (results []R) {
	c.t.Helper()
	var calls []pending[R]
	for _, name := range c.names() {
		calls = append(calls, begin[R](c.running[name], method, argument))
	}
	for _, call := range calls {
		results = append(results, call.wait())
	}
	return results
}

func TestNobodyLocksUntilTheLastHasStarted(t *testing.T) {
	t.Parallel()
	onBothAlgorithms(t, func(t *testing.T, algorithm mutex.Algorithm) {
		c := newCluster(t, setup{Expect: 3, Algorithm: algorithm})
		first := begin[int64](c.start("a", anyPort, ""), "Touch", "x")
		_, err := begin[int64](c.start("b", anyPort, ""), "Try", "x").result()
		require.ErrorContains(t, err, "2 of 3")

		last := now()
		c.start("c", anyPort, "")
		first.wait()
		onAll[int64](c, "Touch", "x")
		for _, hold := range c.history() {
			assert.Greater(t, hold.From, last)
		}
	})
}

func TestAnUnguardedCounterIsExact(t *testing.T) {
	trio(t, nil, func(t *testing.T, c *cluster) {
		path := filepath.Join(t.TempDir(), "counter")
		require.NoError(t, os.WriteFile(path, make([]byte, 8), 0o600))
		onAll[None](c, "Count", path)
		number, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.EqualValues(t, 3*counters*increments, binary.BigEndian.Uint64(number))
		assert.Len(t, c.history(), 3*counters*increments)
	})
}

// takeOver has a hold x while b waits for it, strikes a, and returns once b has had x.
func takeOver(c *cluster, strike func()) {
	first := c.running["a"].lock("x")
	waiter := begin[int64](c.running["b"], "Touch", "x")
	strike()
	assert.Greater(c.t, waiter.wait(), first)
}

func requireLost(p *process, name string) {
	p.t.Helper()
	_, err := begin[int64](p, "Held", name).result()
	require.ErrorContains(p.t, err, mutex.ErrLost.Error())
	_, err = begin[None](p, "Unlock", name).result()
	require.ErrorContains(p.t, err, mutex.ErrLost.Error())
}

func TestAKilledHolderIsReplacedAndComesBack(t *testing.T) {
	trio(t, nil, func(_ *testing.T, c *cluster) {
		addr := c.running["a"].addr
		takeOver(c, func() { c.kill("a") })
		c.start("a", addr, "").touch("x")
	})
}

func TestAFrozenHolderIsReplacedAndComesBack(t *testing.T) {
	trio(t, nil, func(_ *testing.T, c *cluster) {
		a := c.running["a"]
		takeOver(c, func() { c.freeze("a") })
		c.thaw("a")
		requireLost(a, "x")
		a.touch("x")
	})
}

func TestACutOffHolderIsToldFirstAndComesBack(t *testing.T) {
	out, in := []link{{"a", "b"}, {"a", "c"}}, []link{{"b", "a"}, {"c", "a"}}
	t.Parallel()
	for name, links := range map[string][]link{"both ways": slices.Concat(out, in), "mute": out, "deaf": in} {
		t.Run(name, func(t *testing.T) {
			trio(t, &Cuts{}, func(t *testing.T, c *cluster) {
				a := c.running["a"]
				takeOver(c, func() { c.sever(links...) })
				told, history := call[time.Duration](a, "Cancelled", "x"), c.history()
				next := slices.IndexFunc(history, func(h Hold) bool { return h.Node == "b" })
				assert.Less(t, told, history[next].From)
				requireLost(a, "x")
				c.heal()
				a.touch("x")
			})
		})
	}
}

func TestAClosingHolderKeepsItsNameUntilItUnlocks(t *testing.T) {
	trio(t, nil, func(t *testing.T, c *cluster) {
		a := c.running["a"]
		takeOver(c, func() {
			closing := begin[None](a, "Close", None{})
			call[time.Duration](a, "Cancelled", "x")
			_, err := begin[int64](c.running["c"], "Try", "x").result()
			require.ErrorContains(t, err, mutex.ErrLocked.Error())
			a.unlock("x")
			closing.wait()
		})
		c.awaitView("b", "c")
	})
}

func TestAHoldOutlivesOtherNodesComingAndGoing(t *testing.T) {
	trio(t, nil, func(t *testing.T, c *cluster) {
		b := c.running["b"]
		fence := b.lock("x")
		waiter := begin[int64](c.running["c"], "Touch", "x")

		c.template.Expect = 0
		c.start("d", anyPort, "").touch("y")
		c.awaitView("a", "b", "c", "d")
		assert.Equal(t, fence, b.held("x"))

		call[None](c.running["a"], "Close", None{})
		c.awaitView("b", "c", "d")
		assert.Equal(t, fence, b.held("x"))

		c.kill("d")
		c.awaitView("b", "c")
		assert.Equal(t, fence, b.held("x"))

		b.unlock("x")
		assert.Greater(t, waiter.wait(), fence)
	})
}

func TestFencesRiseAfterRestartsWithNoMemory(t *testing.T) {
	t.Parallel()
	for _, victims := range [][]string{{"a", "b"}, {"a", "b", "c"}} {
		t.Run(fmt.Sprint(len(victims), " of 3"), func(t *testing.T) {
			trio(t, nil, func(t *testing.T, c *cluster) {
				before, addrs := c.running["a"].lock("x"), map[string]string{}
				for _, name := range victims {
					addrs[name] = c.running[name].addr
					c.kill(name)
				}
				for _, name := range victims {
					c.start(name, addrs[name], "")
				}
				assert.Greater(t, slices.Min(onAll[int64](c, "Touch", "x")), before)
			})
		})
	}
}

func TestTwoOfThreeAreEnoughAfterAPowerCut(t *testing.T) {
	t.Parallel()
	onBothAlgorithms(t, func(t *testing.T, algorithm mutex.Algorithm) {
		dir := t.TempDir()
		c := newCluster(t, setup{Expect: 3, Algorithm: algorithm})
		for _, name := range []string{"a", "b", "c"} {
			c.start(name, anyPort, filepath.Join(dir, name))
		}
		before := slices.Max(onAll[int64](c, "Touch", "x"))
		for _, name := range c.names() {
			c.kill(name)
		}
		for _, name := range []string{"b", "c"} {
			c.start(name, anyPort, filepath.Join(dir, name))
		}
		assert.Greater(t, slices.Min(onAll[int64](c, "Touch", "x")), before)
	})
}

func TestCancelledWaitsLeaveNothingAndOneTryWins(t *testing.T) {
	trio(t, nil, func(t *testing.T, c *cluster) {
		assert.Positive(t, slices.Max(onAll[int](c, "Dither", None{})), "no wait was cancelled")
		for _, stats := range onAll[mutex.Stats](c, "Stats", None{}) {
			assert.Zero(t, stats.Waiting)
			assert.Zero(t, stats.Held)
		}
		for _, name := range hotNames {
			onAll[int64](c, "Touch", name)
		}

		for round := range 30 {
			name := fmt.Sprint("prize/", round)
			var tries []pending[int64]
			for _, p := range c.running {
				tries = append(tries, begin[int64](p, "Try", name), begin[int64](p, "Try", name))
			}
			var winners []*process
			for _, try := range tries {
				if _, err := try.result(); err == nil {
					winners = append(winners, try.p)
				} else {
					require.ErrorContains(t, err, mutex.ErrLocked.Error())
				}
			}
			require.Len(t, winners, 1, name)
			winners[0].unlock(name)
		}
	})
}

func TestLockingANameAgainSendsNothing(t *testing.T) {
	trio(t, nil, func(t *testing.T, c *cluster) {
		onAll[int64](c, "Touch", "x")
		a := c.running["a"]
		a.touch("x")
		sent := call[mutex.Stats](a, "Stats", None{}).Sent
		require.Positive(t, sent)
		for range 100 {
			a.touch("x")
		}
		assert.Equal(t, sent, call[mutex.Stats](a, "Stats", None{}).Sent)
	})
}
