package tokenring_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/harness/algotest"
)

// withSilentMember runs a story in every seating of five members: one that is to fall silent, two
// others, and a name that has its home anywhere but on the first.
func withSilentMember(t *testing.T, story func(c *algotest.Cluster, name string, unreported, a, b int)) {
	members := algotest.Names(5)
	homes := map[int]string{}
	for n := 0; len(homes) < len(members); n++ {
		name := fmt.Sprint("name", n)
		homes[slices.Index(members, homeOf(members, name))] = name
	}
	for seating := range 5 * 5 * 5 * 5 {
		home, unreported, a, b := seating%5, seating/5%5, seating/25%5, seating/125
		if unreported != home && unreported != a && unreported != b && a != b {
			story(algotest.New(t, create, algo.Config{Members: members, Cache: 1}), homes[home], unreported, a, b)
		}
	}
}

// settleWithout fails if a message is sent to the silent member.
func settleWithout(t *testing.T, c *algotest.Cluster, unreported int) {
	t.Helper()
	c.Settle()
	for _, l := range c.Sent {
		require.NotEqual(t, unreported, l.To, "a bystander is sent %v", l.Kind)
	}
}

// busySweeps lets three sweeps pass, while one member does something between them.
func busySweeps(c *algotest.Cluster, between func()) {
	for range 3 {
		between()
		for i := range c.Members {
			c.Tick(i, algo.Sweep)
			c.Settle()
		}
	}
}

func TestAnIdleNameCostsTwoMessagesAndNeedsOnlyItsHome(t *testing.T) {
	for _, mode := range []algo.Mode{algo.Shared, algo.Exclusive} {
		for _, try := range []bool{false, true} {
			withSilentMember(t, func(c *algotest.Cluster, name string, unreported, a, b int) {
				c.Use(b, name, mode)
				c.Use(unreported, name, mode)
				c.Wait(algo.Short, algo.Sweep)
				for _, m := range c.Members {
					require.Zero(t, m.Machine.State())
				}
				c.Sent = nil
				c.Acquire(a, name, algo.Exclusive, try)
				settleWithout(t, c, unreported)
				require.True(t, c.Members[a].Holds(name))
				require.LessOrEqual(t, len(c.Sent), 2)
			})
		}
	}
}

func TestATryAtAHeldNameNeedsOnlyItsHomeAndItsHolder(t *testing.T) {
	for _, since := range []func(*algotest.Cluster){
		func(c *algotest.Cluster) { busySweeps(c, func() {}) },
		func(c *algotest.Cluster) { c.Install(algotest.Names(len(c.Members))) },
	} {
		withSilentMember(t, func(c *algotest.Cluster, name string, unreported, a, b int) {
			c.Use(unreported, name, algo.Exclusive)
			c.Acquire(a, name, algo.Exclusive, true)
			c.Settle()
			since(c)
			c.Settle()
			c.Sent = nil
			for range 2 {
				c.Acquire(b, name, algo.Exclusive, true)
				settleWithout(t, c, unreported)
				require.False(t, c.Members[b].Claims(name))
			}
			c.Release(a, name)
			c.Acquire(b, name, algo.Exclusive, true)
			settleWithout(t, c, unreported)
			require.True(t, c.Members[b].Holds(name))
		})
	}
}

func TestAWaiterThatGaveUpDoesNotHideTheHolderFromItsHome(t *testing.T) {
	withSilentMember(t, func(c *algotest.Cluster, name string, unreported, a, b int) {
		c.Acquire(a, name, algo.Exclusive, false)
		c.Settle()
		c.Acquire(unreported, name, algo.Exclusive, false)
		c.Settle()
		c.Release(unreported, name)
		busySweeps(c, func() { c.Settle() })
		c.Sent = nil
		c.Acquire(b, name, algo.Exclusive, true)
		settleWithout(t, c, unreported)
		require.False(t, c.Members[b].Claims(name))
	})
}

func TestAnIdleReadersSignatureLeavesATokenThatStaysInUse(t *testing.T) {
	withSilentMember(t, func(c *algotest.Cluster, name string, unreported, a, _ int) {
		c.Use(unreported, name, algo.Shared)
		busySweeps(c, func() { c.Use(a, name, algo.Shared) })
		c.Sent = nil
		c.Use(a, name, algo.Exclusive)
		settleWithout(t, c, unreported)
	})
}

func TestANameThatStaysInUseCostsNothingThroughSweeps(t *testing.T) {
	for _, mode := range []algo.Mode{algo.Shared, algo.Exclusive} {
		withSilentMember(t, func(c *algotest.Cluster, name string, _, a, _ int) {
			c.Use(a, name, mode)
			c.Sent = nil
			busySweeps(c, func() { c.Use(a, name, mode) })
			require.Empty(t, c.Sent)
		})
	}
}
