package algo_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
)

func TestOnlyAWriterConflicts(t *testing.T) {
	require.True(t, algo.Exclusive.Conflicts(algo.Exclusive))
	require.True(t, algo.Exclusive.Conflicts(algo.Shared))
	require.True(t, algo.Shared.Conflicts(algo.Exclusive))
	require.False(t, algo.Shared.Conflicts(algo.Shared))
	require.False(t, algo.None.Conflicts(algo.Exclusive))
	require.False(t, algo.Exclusive.Conflicts(algo.None))
}

func TestKindsKeepTheirNumbersOnTheWire(t *testing.T) {
	for number, word := range []string{
		"kind0", "request", "reply", "busy", "cancel", "kind5", "kind6", "kind7",
		"want", "pass", "jump", "fetch", "out", "probe", "recall", "unsign", "holds", "ready", "unwant", "rewant",
	} {
		require.Equal(t, word, algo.Kind(number).String())
	}
	for i, word := range []string{"return", "holds", "ready", "swamped", "deferred"} {
		require.Equal(t, word, algo.Kind(64+i).String())
	}
	require.Equal(t, []string{"refer", "here"}, []string{algo.Kind(80).String(), algo.Kind(81).String()})
	require.Equal(t, "kind255", algo.Kind(255).String())
}

func TestASetReachesTheLastMember(t *testing.T) {
	require.Equal(t, algo.MaxMembers, algo.Everyone(algo.MaxMembers).Len())
	s := algo.Everyone(3).Without(0).With(63)
	require.Equal(t, []int{1, 2, 63}, slices.Collect(s.All()))
	require.Equal(t, 1, s.First())
	require.True(t, s.Has(63))
	require.False(t, s.Has(64))
}

func TestATableOffersUpTheNameThatHasRestedLongest(t *testing.T) {
	table := algo.NewTable[string](2, 0)
	add := func(name string) *algo.Slot[string] {
		s := table.Add(name)
		require.Empty(t, s.Value)
		s.Value = name
		return s
	}
	x, y, z := add("x"), add("y"), add("z")
	require.Nil(t, table.Rest(x))
	require.Nil(t, table.Rest(y))
	require.Equal(t, []*string{&z.Value}, table.Busy())

	table.Pin(x)
	require.Nil(t, table.Rest(x))
	require.Same(t, &y.Value, table.Rest(z))

	require.Same(t, &y.Value, table.Find("y"))
	table.Drop(y)
	require.Nil(t, table.Find("y"))
	add("w") // In the slot that y had.
	require.Nil(t, table.Find("y"))
	require.Equal(t, "w", *table.Find("w"))
	require.Equal(t, "x", *table.Find("x"))
	require.Equal(t, 3, table.Len())
}
