package membership

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// edits returns each list on the way from the given one to the one that the members are content with.
func edits(l wire.SeedList, members ...*wire.Status) (steps []string) {
	for next := (seedEditor{l, members}).next(); !next.Same(l); next = (seedEditor{l, members}).next() {
		l, steps = next, append(steps, fmt.Sprint(next.Expect, next.Names, next.Joining))
	}
	return steps
}

func seed(name string, expect int) *wire.Status {
	return &wire.Status{Member: wire.Member{Name: name}, Expect: expect}
}

func TestTheListChangesOneStepAtATime(t *testing.T) {
	list := func(names ...string) wire.SeedList { return wire.SeedList{Expect: len(names), Names: names} }
	retires := func(s *wire.Status) *wire.Status { s.Retiring = true; return s }
	rostered := func(s *wire.Status) *wire.Status { s.Roster = &wire.RosterStatus{}; return s }
	for name, c := range map[string]struct {
		steps, want []string
	}{
		"an absent seed with no spare stays": {edits(list("a", "b", "c"), seed("a", 3), seed("b", 3), seed("d", 0)), nil},
		"a spare replaces an absent seed": {
			edits(list("a", "b", "c"), seed("a", 3), seed("b", 3), seed("d", 3)), []string{"3 [a b]", "3 [a b d]"},
		},
		"an absent seed goes before one that retires": {
			edits(list("a", "b", "c"), retires(seed("a", 3)), seed("b", 3), seed("d", 3)), []string{"3 [a b]", "3 [a b d]"},
		},
		"a lone seed hands over": {
			edits(list("a"), retires(seed("a", 1)), seed("b", 1)), []string{"2 [a b]b", "2 [a b]", "1 [b]"},
		},
		"Expect is raised": {
			edits(list("a", "b", "c"), seed("a", 5), seed("b", 5), seed("c", 5), seed("d", 5)), []string{"4 [a b c]", "4 [a b c d]", "5 [a b c d]"},
		},
		"Expect is lowered": {
			edits(list("a", "b", "c", "d", "e"), seed("a", 3), seed("b", 3), seed("c", 3)),
			[]string{"5 [a b c d]", "4 [a b c d]", "4 [a b c]", "3 [a b c]"},
		},
		"a roster takes over": {
			edits(list("a", "b", "c"), rostered(seed("a", 0)), rostered(seed("b", 0))), []string{"3 [a b]", "2 [a b]", "1 [a]", "0 []"},
		},
	} {
		assert.Equal(t, c.want, c.steps, name)
	}
}

// Founders may remember a list that is one change behind the cluster's. Whatever the change, any of them that may
// found by the old list must include a node from every set that can renew a lease under the new one.
func TestEveryChangeKeepsFoundersAndRenewersOverlapping(t *testing.T) {
	names := []string{"a", "b", "c", "d", "e", "f", "g"}
	count := func(l wire.SeedList, nodes algo.Set, but string) (listed int) {
		for i := range nodes.All() {
			if l.Has(names[i]) && names[i] != but {
				listed++
			}
		}
		return listed
	}
	r, everyone, changes := rand.New(rand.NewPCG(1, 0)), algo.Everyone(len(names)), 0
	l := wire.SeedList{Expect: 3, Names: names[:3]}
	for range 5000 {
		var members []*wire.Status
		expect := r.IntN(len(names))
		for i := range (algo.Set(r.Uint64()|r.Uint64()) & everyone).All() {
			s := seed(names[i], []int{expect, expect, expect, 0, 1 + r.IntN(5)}[r.IntN(5)])
			s.Retiring = r.IntN(5) == 0
			members = append(members, s)
		}
		next := seedEditor{l, members}.next()
		if next.Same(l) {
			continue
		}
		changes++
		require.True(t, next.Founds(len(next.Names)) && len(next.Names) <= next.Expect && slices.IsSorted(next.Names), "%+v", next)
		for founders := range everyone + 1 {
			if rest := everyone &^ founders; l.Founds(count(l, founders, "")) {
				require.False(t, next.Renews(count(next, rest, next.Joining)), "after %+v, %+v renews without founders %b", l, next, founders)
				require.False(t, next.Founds(count(next, rest, "")), "after %+v, %+v founds without founders %b", l, next, founders)
			}
		}
		l = next
	}
	require.Greater(t, changes, 1000)
}

func TestTheListChangesOnlyWhenHalfHaveSavedTheLastChange(t *testing.T) {
	b := formed(t, "a", "b", "c")
	a, second := b.nodes[0], b.nodes[1]
	b.kill(b.nodes[2])
	b.run(2 * testLease)
	second.diskFull = true
	b.add("d", 3, "a", "b")
	b.run(2 * testLease)
	require.Equal(t, []string{"a", "b"}, a.view().Seeds.Names, "the spare was listed before the removal was saved")

	second.diskFull = false
	b.run(testLease)
	assert.Equal(t, []string{"a", "b", "d"}, a.view().Seeds.Names)
}

func TestFoundersGoByTheNewestList(t *testing.T) {
	remembers := func(name string, generation int64, version uint64, names ...string) *wire.Status {
		s := seed(name, 3)
		s.Memory.Seeds = wire.SeedList{Generation: generation, Version: version, Expect: 3, Names: names}
		return s
	}
	mayFound := func(founders ...*wire.Status) bool {
		c := census{founders: founders}
		for _, s := range founders {
			c.note(s)
		}
		_, byList := c.byList()
		_, anew := c.newList()
		return byList || anew
	}
	stale := remembers("a", 1, 9, "a", "b", "c")
	assert.True(t, mayFound(stale, seed("b", 3)))
	assert.False(t, mayFound(stale, seed("d", 3), seed("e", 3)), "seeds are counted, and not named")
	assert.False(t, mayFound(stale, remembers("b", 1, 11, "b", "c", "d")), "an older version counts")
	assert.False(t, mayFound(stale, remembers("b", 2, 3, "b", "c", "d")), "an older generation counts")
}
