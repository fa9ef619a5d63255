package modelcheck

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// A graph says where each step leads from each world. The first world is 0, and -1 is a failure.
type graph map[int]map[rune]int

func (g graph) search(limit int) *Search[int, rune] {
	at := 0
	return &Search[int, rune]{
		State: &at, Limit: limit,
		Steps: func(steps []rune) []rune { return append(steps, slices.Sorted(maps.Keys(g[at]))...) },
		Take: func(step rune) error {
			if at = g[at][step]; at < 0 {
				return errors.New("failed")
			}
			return nil
		},
		NeedsProgress: func() bool { return at < 100 },
		Fair:          func(step rune) bool { return step != '?' },
	}
}

func TestAFailureComesWithAShortestRun(t *testing.T) {
	g := graph{0: {'a': 1, 'b': 2}, 1: {'a': 3}, 3: {'a': -1}, 2: {'c': -1}}
	path, err := g.search(10).Run()
	require.EqualError(t, err, "failed")
	require.Equal(t, "bc", string(path))

	_, err = g.search(2).Run()
	require.ErrorIs(t, err, ErrTooLarge)
}

func TestOnlyAFairCycleCounts(t *testing.T) {
	for name, c := range map[string]struct {
		graph
		path, cycle string
	}{
		"no cycle":             {graph{0: {'a': 1}}, "", ""},
		"a loop":               {graph{0: {'a': 1}, 1: {'b': 1}}, "a", "b"},
		"a neglected way out":  {graph{0: {'a': 1, 'x': 2}, 1: {'b': 0, 'x': 2}}, "", ""},
		"one that closes":      {graph{0: {'a': 1, 'x': 2}, 1: {'b': 0}}, "", "ab"},
		"one that is not due":  {graph{0: {'a': 0, '?': 2}}, "", "a"},
		"worlds at ease":       {graph{0: {'a': 100}, 100: {'a': 100}}, "", ""},
		"every due step":       {graph{0: {'a': 0, 'b': 1}, 1: {'c': 0}}, "", "abc"},
		"the nearer of a pair": {graph{0: {'a': 1, 'b': 2}, 1: {'a': 3}, 3: {'c': 3}, 2: {'d': 2}}, "b", "d"},
	} {
		s := c.search(10)
		_, err := s.Run()
		require.NoError(t, err, name)
		path, cycle := s.FairCycle()
		require.Equal(t, [2]string{c.path, c.cycle}, [2]string{string(path), string(cycle)}, name)
	}
}

func TestFingerprintsTellValuesApartAndNothingElse(t *testing.T) {
	type other int
	type pair struct{ first, second int }
	type inner struct {
		first *int
		whole *pair
	}
	values := func() []any {
		p, q := &pair{1, 2}, &pair{1, 3}
		return []any{
			1, other(1), 1.5, 2.5, nil, map[int]bool{1: true, 2: false, 3: true}, map[int]bool{1: false, 2: true, 3: true},
			inner{&p.first, p}, inner{&q.first, q},
			(*struct{})(nil), &struct{}{}, []int(nil), []int{}, map[int]bool(nil), map[int]bool{},
		}
	}
	for i, a := range values() {
		for j, b := range values() {
			require.Equal(t, i == j, Fingerprint(&a) == Fingerprint(&b), "%v and %v", a, b)
		}
	}
	endless := []any{nil}
	endless[0] = endless
	require.Panics(t, func() { Fingerprint(endless) })
	require.PanicsWithError(t, "a func() cannot be compared", func() { Fingerprint(func() {}) })
}
