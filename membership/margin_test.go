package membership

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// withMembers forms a cluster of the seeds, and adds members that are no seeds. Each letter is a name.
func withMembers(seeds, others string) *bench {
	b := newBench(len(seeds), strings.Split(seeds, "")...)
	b.run(formingTime)
	for name := range strings.SplitSeq(others, "") {
		b.add(name, 0, b.addrs()...)
		b.run(testLease / 4)
	}
	return b
}

// survives kills the nodes at the set bits of victims. It reports whether some node keeps its lease through the next view.
func (b *bench) survives(victims uint) bool {
	tenures := map[*benchNode]uint64{}
	for i, n := range b.nodes {
		if tenures[n] = n.last.Standing.Tenure; victims>>i&1 == 1 {
			b.kill(n)
		}
	}
	b.run(2 * testLease)
	return slices.ContainsFunc(b.nodes, func(n *benchNode) bool { return b.granting(n) && n.last.Standing.Tenure == tenures[n] })
}

func TestCanLoseIsWhatHappensWhenThatManyDie(t *testing.T) {
	rostered := func(names string) *bench {
		b := rosterBench(strings.Split(names, "")...)
		b.run(3 * testLease)
		return b
	}
	// after applies a fault to a cluster of seeds, and waits until it is noticed or until the view has changed.
	after := func(seeds string, dropped bool, fault func(*bench)) *bench {
		b := withMembers(seeds, "")
		fault(b)
		if b.run(testLease / 2); dropped {
			b.run(testLease)
		}
		return b
	}
	killLast := func(b *bench) { b.kill(b.nodes[len(b.nodes)-1]) }
	oneWay := func(b *bench) { b.cut = func(from, to string) bool { return from == "d" && to == "e" } }
	for _, c := range []struct {
		name    string
		start   func() *bench
		canLose int
		warning string
	}{
		{"one seed", func() *bench { return withMembers("a", "") }, 0, ""},
		{"two seeds", func() *bench { return withMembers("ab", "") }, 0, "at least three members"},
		{"three seeds", func() *bench { return withMembers("abc", "") }, 1, ""},
		{"four seeds", func() *bench { return withMembers("abcd", "") }, 1, ""},
		{"five seeds", func() *bench { return withMembers("abcde", "") }, 2, ""},
		{"one seed of three members", func() *bench { return withMembers("a", "xy") }, 0, "its one seed"},
		{"two seeds of three members", func() *bench { return withMembers("ab", "x") }, 1, ""},
		{"three seeds of five members", func() *bench { return withMembers("abc", "xy") }, 1, ""},
		{"a roster of one", func() *bench { return rostered("a") }, 0, ""},
		{"a roster of two", func() *bench { return rostered("ab") }, 0, "at least three members"},
		{"a roster of five", func() *bench { return rostered("abcde") }, 2, ""},
		{"one of three is silent", func() *bench { return after("abc", false, killLast) }, 0, "restore or replace c"},
		{"one of three was dropped", func() *bench { return after("abc", true, killLast) }, 0, "only 2 of 3 count"},
		{"one of five is silent", func() *bench { return after("abcde", false, killLast) }, 1, ""},
		{"a link of five is one-way", func() *bench { return after("abcde", false, oneWay) }, 1, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := c.start()
			for _, n := range b.nodes {
				require.Equal(t, c.canLose, n.last.Standing.CanLose, "the figure of %s", n.cfg.Name)
			}
			warnings := fmt.Sprint(b.nodes[0].Report(b.now).Warnings)
			require.Contains(t, warnings, c.warning)
			require.Equal(t, c.warning != "", strings.Contains(warnings, "no margin"), warnings)

			oneMoreIsFatal := false
			for victims := range uint(1) << len(b.nodes) {
				switch count := bits.OnesCount(victims); {
				case count == c.canLose:
					require.True(t, c.start().survives(victims), "locking stops without %b", victims)
				case count == c.canLose+1 && !oneMoreIsFatal:
					oneMoreIsFatal = !c.start().survives(victims)
				}
			}
			require.True(t, oneMoreIsFatal, "the figure is too low")
		})
	}
}
