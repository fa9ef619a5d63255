package membership

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

// The tests of this file try to found a second cluster while the first one still grants.

// noRivals returns a check for run, which fails if two clusters grant at once.
func (b *bench) noRivals(t *testing.T) func() {
	return func() {
		var first *benchNode
		for _, n := range b.nodes {
			switch {
			case !b.granting(n):
			case first == nil:
				first = n
			case n.view().Cluster != first.view().Cluster:
				require.FailNow(t, "two clusters grant", "%v and %v at %v", first.names(), n.names(), b.now)
			}
		}
	}
}

// roll closes a node, and starts it again with no memory and with other settings.
func (b *bench) roll(t *testing.T, n *benchNode, set func(*Config)) {
	t.Helper()
	b.need(n, wire.Needs{Leave: true})
	for end := b.now + 2*testLease; !n.last.Left; b.run(viewGap) {
		require.Less(t, b.now, end, "%s does not close", n.cfg.Name)
	}
	set(&n.cfg)
	b.restart(n, nil)
	b.run(testLease / 2)
	b.requireGranting(t, n)
}

func toRoster(c *Config) { c.Expect, c.Roster = 0, true }

// rosterWithoutTheLastSeed takes a cluster of a, b and c to a roster, but for c, which is cut off and dropped.
func rosterWithoutTheLastSeed(t *testing.T) *bench {
	b := formed(t, "a", "b", "c")
	b.roster = b.addrs()
	b.roll(t, b.nodes[0], toRoster)
	b.roll(t, b.nodes[1], toRoster)
	b.isolate("c")
	b.run(2 * testLease)
	require.Zero(t, b.nodes[0].view().Seeds.Expect)
	return b
}

func TestTheLastSeedFoundsNothingWithANodeThatHasARoster(t *testing.T) {
	b := rosterWithoutTheLastSeed(t)
	b.isolate("a")
	b.restart(b.nodes[1], nil)
	b.run(4*testLease, b.noRivals(t))
	b.requireGranting(t, b.nodes[0])
}

func TestFoundersGoByTheNewerListOfAFormerSeed(t *testing.T) {
	b := rosterWithoutTheLastSeed(t)
	b.isolate("a")
	b.restart(b.nodes[1], b.nodes[1].saved)
	b.add("d", 3, "b", "c")
	b.run(4*testLease, b.noRivals(t))
	b.requireGranting(t, b.nodes[0])
}

func TestAFormerSeedDoesNotMakeUpTheNumberOfSeeds(t *testing.T) {
	b := formed(t, "a", "b")
	a, former := b.nodes[0], b.nodes[1]
	b.isolate("b")
	former.cfg.Expect = 0
	b.restart(former, former.saved)
	b.run(2 * testLease)
	c := b.add("c", 2, "a")
	b.add("x", 0, "a", "c")
	b.run(testLease)
	require.Equal(t, []string{"a", "c"}, c.view().Seeds.Names)

	b.isolate("a", "b")
	b.restart(a, nil)
	b.run(3*testLease, b.noRivals(t))
	b.requireGranting(t, c)
}

func TestNodesOutsideJoinDoNotHelpToOutnumberIt(t *testing.T) {
	b := formed(t, "a")
	b.isolate("a")
	successor := b.add("b", 1, "a")
	b.add("x", 0, "b")
	b.run(3*testLease, b.noRivals(t))
	assert.Contains(t, successor.Report(b.now).Why, "only 1 of 2 hosts have met")
}

// A seed that restarts with no memory waits only for the Lease that it is set to.
func TestALongerLeaseNeedsHalfOfTheSeeds(t *testing.T) {
	const long = 5 * testLease
	for name, lengthen := range map[string]func(t *testing.T, b *bench, a, second *benchNode){
		"in a first view": func(_ *testing.T, b *bench, a, _ *benchNode) {
			a.cfg.Lease = long
			b.restart(a, a.saved)
			b.run(long + 2*testLease)
		},
		"while a seed restarts": func(t *testing.T, b *bench, a, second *benchNode) {
			b.roll(t, a, func(c *Config) { c.Lease = long })
			b.roll(t, second, func(*Config) {})
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := formed(t, "a", "b", "c")
			a, second := b.nodes[0], b.nodes[1]
			b.isolate("c")
			b.run(2 * testLease)
			lengthen(t, b, a, second)
			b.requireGranting(t, a, second)

			b.isolate("a")
			b.restart(second, nil)
			b.run(3*testLease, b.noRivals(t))
			b.requireGranting(t, b.nodes[1:]...)
		})
	}
}
