package algo_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/harness/algotest"
	"github.com/peerlock/peerlock/internal/modelcheck"
	"github.com/peerlock/peerlock/internal/testkit/race"
	"github.com/peerlock/peerlock/ricartagrawala"
	"github.com/peerlock/peerlock/tokenring"
)

type create = func(algo.Config) algo.Algorithm

var algorithms = []struct {
	name   string
	create create
}{
	{"ricartagrawala", func(cfg algo.Config) algo.Algorithm { return ricartagrawala.New(cfg) }},
	{"tokenring", func(cfg algo.Config) algo.Algorithm { return tokenring.New(cfg) }},
}

func onBoth(t *testing.T, test func(*testing.T, create)) {
	for _, a := range algorithms {
		t.Run(a.name, func(t *testing.T) { test(t, a.create) })
	}
}

func cluster(t *testing.T, create create, size, cache int) *algotest.Cluster {
	return algotest.New(t, create, algo.Config{Members: algotest.Names(size), Cache: cache})
}

func TestACachedNameSendsAndAllocatesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, create create) {
		for _, mode := range []algo.Mode{algo.Shared, algo.Exclusive} {
			c := cluster(t, create, 3, 2)
			for i, m := range c.Members {
				c.Use(i, "x", mode)
				c.Use(i, "y", mode)
				grants := 0
				allocations := testing.AllocsPerRun(100, func() {
					for _, name := range [...]string{"x", "y"} {
						m.Machine.Acquire(name, mode, false)
						grants += len(m.Effects.Granted)
						m.Effects.Granted = m.Effects.Granted[:0]
						m.Machine.Release(name)
					}
				})
				require.Zero(t, allocations)
				require.Empty(t, m.Effects.Sent)
				require.Equal(t, 2*101, grants) // AllocsPerRun adds a run to warm up.
			}
		}
	})
}

func TestANewNameTakesOneRoundTrip(t *testing.T) {
	onBoth(t, func(t *testing.T, create create) {
		for size := 1; size <= algo.MaxMembers; size++ {
			c := cluster(t, create, size, 1)
			for i, m := range c.Members {
				name := fmt.Sprint("name", i)
				c.Acquire(i, name, algo.Exclusive, i%2 == 1)
				require.LessOrEqual(t, c.Settle(), 2)
				require.True(t, m.Holds(name))
			}
		}
	})
}

func TestEveryMemberGetsOneTurnAtEverySize(t *testing.T) {
	race.SkipLongPureTest(t)
	onBoth(t, func(t *testing.T, create create) {
		for size := 1; size <= algo.MaxMembers; size++ {
			c := cluster(t, create, size, 1)
			for i := range size {
				c.Acquire(i, "x", algo.Exclusive, false)
			}
			for waiting := size - 1; waiting >= 0; waiting-- {
				c.Settle()
				holder := holders(c, "x")
				require.Equal(t, 1, holder.Len())
				require.Equal(t, waiting > 0, c.Members[holder.First()].Machine.Contended("x"))
				c.Release(holder.First(), "x")
			}
		}
	})
}

func TestAWriterWaitsForTheLastOf63Readers(t *testing.T) {
	onBoth(t, func(t *testing.T, create create) {
		c := cluster(t, create, algo.MaxMembers, 1)
		for i := 1; i < algo.MaxMembers; i++ {
			c.Acquire(i, "x", algo.Shared, false)
		}
		c.Settle()
		c.Acquire(0, "x", algo.Exclusive, false)
		c.Settle()
		require.Equal(t, algo.Everyone(algo.MaxMembers).Without(0), holders(c, "x"))
		for i := 1; i < algo.MaxMembers; i++ {
			c.Release(i, "x")
			c.Settle()
		}
		require.True(t, c.Members[0].Holds("x"))
	})
}

func TestTheCacheIsBounded(t *testing.T) {
	onBoth(t, func(t *testing.T, create create) {
		const size, cache = 3, 8
		c := cluster(t, create, size, cache)
		for n := range 1000 {
			name := fmt.Sprint("name", n)
			c.Use(n%size, name, algo.Shared)
			c.Use(n/2%size, name, algo.Shared+algo.Mode(n%2))
		}
		c.Wait(algo.Short)
		homes := 0 // A home, or a witness, remembers each name that is in another's cache.
		for _, m := range c.Members {
			require.InDelta(t, cache, m.Machine.State().Idle, 1) // The last writer may have taken one away.
			require.LessOrEqual(t, m.Machine.State().Idle, cache)
			homes += m.Machine.State().Busy
		}
		require.LessOrEqual(t, homes, size*cache)
	})
}

func TestManyHoldsLiveThroughAViewChange(t *testing.T) {
	onBoth(t, func(t *testing.T, create create) {
		c := cluster(t, create, 4, 2)
		for n := range 100 {
			name := fmt.Sprint("name", n)
			c.Acquire(n%3, name, algo.Shared+algo.Mode(n%2), false)
			c.Settle()
			c.Acquire((n+1)%3, name, algo.Exclusive, false)
		}
		c.Install(algotest.Names(3))
		c.Settle()
		for n := range 100 {
			name := fmt.Sprint("name", n)
			require.True(t, c.Members[n%3].Machine.Contended(name))
			c.Release(n%3, name)
			c.Settle()
			require.True(t, c.Members[(n+1)%3].Holds(name))
		}
	})
}

func TestAStrayReleaseDoesNothingAndASecondClaimPanics(t *testing.T) {
	onBoth(t, func(t *testing.T, create create) {
		c := cluster(t, create, 2, 1)
		c.Use(0, "x", algo.Exclusive)
		m := c.Members[0]
		before := modelcheck.Fingerprint(m.Machine)
		m.Machine.Release("x")
		m.Machine.Release("unknown")
		require.Equal(t, before, modelcheck.Fingerprint(m.Machine))
		require.Zero(t, m.Effects)

		c.Acquire(0, "x", algo.Shared, false)
		require.Panics(t, func() { m.Machine.Acquire("x", algo.Shared, false) })
	})
}

func holders(c *algotest.Cluster, name string) (set algo.Set) {
	for i, m := range c.Members {
		if m.Holds(name) {
			set = set.With(i)
		}
	}
	return set
}
