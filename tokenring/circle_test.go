package tokenring_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/harness/algotest"
)

// contend returns a cluster in which every member has waited for x, three laps running. The first holds it.
func contend(t *testing.T, size int) *algotest.Cluster {
	c := algotest.New(t, create, algo.Config{Members: algotest.Names(size), Cache: 1})
	c.Use(0, "x", algo.Exclusive)
	for i := range size {
		c.Acquire(i, "x", algo.Exclusive, false)
	}
	c.Settle()
	for range 3 {
		lap(t, c)
	}
	c.Sent = nil
	return c
}

func lap(t *testing.T, c *algotest.Cluster) {
	for i, m := range c.Members {
		require.True(t, m.Holds("x"))
		c.Release(i, "x")
		c.Acquire(i, "x", algo.Exclusive, false)
		c.Settle()
	}
}

func TestUnderContentionAGrantCostsOneMessageAtEverySize(t *testing.T) {
	for size := 2; size <= algo.MaxMembers; size++ {
		c := contend(t, size)
		lap(t, c)
		require.Len(t, c.Sent, size)
	}
}

func TestATokenThatNobodyWantsStopsWithinTwoLaps(t *testing.T) {
	for size := 2; size <= algo.MaxMembers; size++ {
		c := contend(t, size)
		for i := range size {
			c.Release(size-1-i, "x")
		}
		c.Wait(algo.Short)
		require.Len(t, c.Sent, 2*size)
	}
}

func TestAnAssumedWantIsNoContentionUntilItsWaiterSpeaks(t *testing.T) {
	c := contend(t, 3)
	holder := c.Members[0].Machine
	c.Release(1, "x")
	c.Release(2, "x")
	c.Wait(algo.Short)
	require.False(t, holder.Contended("x"))
	c.Acquire(2, "x", algo.Exclusive, false)
	c.Wait(algo.Short)
	require.True(t, holder.Contended("x"))
}

// The greedy member takes the name again whenever it can, and a message takes as long as twenty of its holds.
func TestALoneCallerGetsEveryOtherTurnAgainstAGreedyMember(t *testing.T) {
	const greedy, lone = 0, 2
	c := algotest.New(t, func(cfg algo.Config) algo.Algorithm {
		cfg.Queued = func(string) bool { return cfg.Self == greedy }
		return create(cfg)
	}, algo.Config{Members: algotest.Names(3), Cache: 1})
	c.Use(greedy, "x", algo.Exclusive)
	c.Acquire(greedy, "x", algo.Exclusive, false)
	c.Acquire(lone, "x", algo.Exclusive, false)
	var turns [3]int
	for range 1000 {
		for _, i := range []int{greedy, lone} {
			for n := 0; n < 20 && c.Members[i].Holds("x"); n++ {
				turns[i]++
				c.Release(i, "x")
				c.Acquire(i, "x", algo.Exclusive, false)
			}
		}
		for range len(c.InFlight) {
			c.Deliver(c.InFlight[0].From, c.InFlight[0].To)
		}
	}
	require.Greater(t, turns[lone], turns[greedy]*2/3)
}

func TestNoTokenCirclesAmongMembersThatAllHaveQueues(t *testing.T) {
	c := algotest.New(t, create, algo.Config{Members: algotest.Names(3), Cache: 1, Queued: func(string) bool { return true }})
	c.Use(0, "x", algo.Exclusive)
	for i := range c.Members {
		c.Acquire(i, "x", algo.Exclusive, false)
	}
	c.Settle()
	c.Sent = nil
	for range 5 {
		lap(t, c)
	}
	require.Len(t, c.Sent, 5*3*2)
}

func TestANameTakenInTurnCostsThreeMessagesAtMostAtEverySize(t *testing.T) {
	for size := 2; size <= algo.MaxMembers; size++ {
		c := algotest.New(t, create, algo.Config{Members: algotest.Names(size), Cache: 1})
		for turn := range 2 * size {
			c.Sent = nil
			c.Use(size-1-turn%size, "x", algo.Exclusive) // Against the ring.
			require.LessOrEqual(t, len(c.Sent), 3)
		}
	}
}
