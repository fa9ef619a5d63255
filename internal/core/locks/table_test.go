package locks

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
)

func TestATableFindsOnlyTheLocksThatAreOpen(t *testing.T) {
	tb := table{byKey: map[string]*lock{}}
	a, b := tb.open("a"), tb.open("b")
	tb.close(a)
	require.Nil(t, tb.find("a"), "a parked lock is not in use")
	require.Same(t, b, tb.find("b"))
	require.Same(t, a, tb.open("a"))
	require.Equal(t, []*lock{b, a}, tb.all)
}

func TestATableShrinksAfterABurst(t *testing.T) {
	tb := table{byKey: map[string]*lock{}}
	for i := range 20 * maxSpare {
		tb.open(strconv.Itoa(i))
	}
	for len(tb.all) > 0 {
		tb.close(tb.all[0])
	}
	require.NoError(t, tb.check())
	require.Zero(t, cap(tb.all))
	require.Len(t, tb.spare, maxSpare)
}

func TestOnlyValidHoldsCarryTheirClaimsIntoANewView(t *testing.T) {
	tb := table{byKey: map[string]*lock{}}
	var reader, stale, waiter Request
	tb.insertHolder(&reader, "read", algo.Shared)
	tb.markLost(tb.insertHolder(&stale, "lost", algo.Exclusive))
	tb.enqueue(&waiter.ticket, &waiter, "awaited", algo.Exclusive, false)
	require.Equal(t, []algo.Claim{{Name: "read", Mode: algo.Shared}}, tb.resetClaims())
	require.False(t, tb.find("lost").granted)
	require.True(t, tb.find("lost").keepsOut(algo.Shared))
}

func TestARequestSetKeepsItsOrder(t *testing.T) {
	var s requestSet
	a, b, c := &Request{name: "a"}, &Request{name: "b"}, &Request{name: "c"}
	s.remove(a)
	for _, r := range []*Request{c, b, a} {
		s.add(r)
	}
	s.remove(b)
	s.remove(b)
	require.Equal(t, []*Request{c, a}, slices.Collect(s.all()))
}
