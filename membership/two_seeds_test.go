package membership

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// The tests of this file leave two of three seeds healthy and connected, which must be enough whatever else fails.

// cutLinks cuts the links between the given pairs of one-letter names, both ways.
func (b *bench) cutLinks(pairs ...string) {
	b.cut = func(from, to string) bool { return slices.Contains(pairs, from+to) || slices.Contains(pairs, to+from) }
}

func TestTwoSeedsLeaveAViewWhoseLinksAreBroken(t *testing.T) {
	b := formed(t, "a", "b", "c")
	b.add("x", 0, "a", "b", "c")
	b.add("y", 0, "a", "b", "c", "x")
	b.run(testLease / 2)
	b.requireGranting(t, b.nodes...)

	b.kill(b.nodes[2])
	b.cutLinks("ay", "bx")
	b.run(3 * testLease)
	b.requireGranting(t, b.nodes[:2]...)
}

func TestTwoSeedsFoundWithoutNodesThatReachOnlyOneOfThem(t *testing.T) {
	b := formed(t, "a", "b", "c")
	b.kill(b.nodes[2])
	b.cutLinks("bx", "by", "bz")
	for _, name := range []string{"x", "y", "z"} {
		b.add(name, 0)
	}
	for _, n := range b.nodes {
		b.restart(n, n.saved)
	}
	b.run(formingTime)
	b.requireGranting(t, b.nodes[:2]...)
}

func TestTwoSeedsFoundWithoutOneThatCannotSaveTheList(t *testing.T) {
	b := formed(t, "a", "b", "c")
	a, second, c := b.nodes[0], b.nodes[1], b.nodes[2]
	second.diskFull = true
	b.roll(t, second, func(*Config) {})

	b.restart(c, c.saved)
	b.run(3 * testLease)
	b.requireGranting(t, a, c)
}

func TestASeedThatRestartsIsAdmittedWhileAnotherCannotSave(t *testing.T) {
	b := formed(t, "a", "b", "c")
	a, second, c := b.nodes[0], b.nodes[1], b.nodes[2]
	second.diskFull = true
	second.DiskLost(b.now, errors.New("deleted"))
	b.step(second)
	b.run(testLease / 4)

	tenure := a.last.Standing.Tenure
	b.restart(c, c.saved)
	b.run(2 * testLease)
	b.requireGranting(t, a, c)
	require.Equal(t, tenure, a.last.Standing.Tenure)
}
