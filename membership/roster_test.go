package membership

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

func rosterBench(names ...string) *bench {
	b := newBench(0, names...)
	b.roster = names
	b.change(func(c *Config) { c.Roster = true })
	return b
}

func TestOneNodeReadsTheRosterForAll(t *testing.T) {
	var names []string
	for i := range 12 {
		names = append(names, fmt.Sprint("n", i))
	}
	b := rosterBench(names...)
	b.run(3 * testLease)
	b.requireGranting(t, b.nodes...)
	assert.LessOrEqual(t, b.reads, len(names)+2*6, "each reads once at its start, and then all twice a second")

	b.reads = 0
	b.run(10 * testLease)
	assert.InDelta(t, 10, b.reads, 1)
}

func TestAMemberThatIsUnlistedLeaves(t *testing.T) {
	b := rosterBench("a", "b", "c")
	b.run(3 * testLease)
	c := b.nodes[2]
	b.roster = []string{"a", "b"}
	b.run(testLease + testLease/10)
	b.run(2*testLease, b.neverGrants(t, c))
	assert.Contains(t, c.Report(b.now).Why, "not this node's address")
	b.requireGranting(t, b.nodes[:2]...)

	b.roster = []string{"a", "b", "c"}
	b.run(longestBackoff)
	b.requireGranting(t, c)
}

func TestASurvivorFoundsAClusterWithTheReplacementsOfTheDead(t *testing.T) {
	b := rosterBench("a", "b", "c")
	b.run(3 * testLease)
	b.nodes, b.roster = b.nodes[:1], []string{"a", "d", "e"}
	for _, name := range b.roster[1:] {
		n := b.add(name, 0)
		n.cfg.Roster = true
		b.start(n, n.cfg, nil)
	}
	b.run(4 * testLease)
	b.requireGranting(t, b.nodes...)
}

func TestEveryNodeNamesAListedInstanceThatDoesNotAnswer(t *testing.T) {
	b := rosterBench("a", "b")
	b.roster = []string{"a", "b", "x"}
	b.run(5*testLease, b.neverGrants(t, b.nodes...))
	for _, n := range b.nodes {
		assert.Contains(t, n.Report(b.now).Why, "the roster lists x (the pod of a job), from which no answer comes")
	}

	b.roster = b.roster[:2]
	b.run(3 * testLease)
	b.roster = b.roster[:3]
	b.run(forgetAfter + 2*testLease)
	b.requireGranting(t, b.nodes...)
	assert.Contains(t, b.nodes[1].Report(b.now).Warnings[0], "x (the pod of a job)")
}

func TestNoClusterFormsByARosterThatListsANodeWithNone(t *testing.T) {
	b := rosterBench("a", "b")
	other := b.nodes[1]
	other.cfg.Roster = false
	b.restart(other, nil)
	b.run(5*testLease, b.neverGrants(t, b.nodes...))
	assert.Contains(t, b.nodes[0].Report(b.now).Why, "b is listed but has no Roster")
}

func TestALateAnswerOfTheRosterIsIgnored(t *testing.T) {
	b := rosterBench("a")
	b.run(3 * testLease)
	a := b.nodes[0]
	a.Listed(b.now, 1, wire.Listing{})
	b.step(a)
	b.requireGranting(t, a)
}

func TestANodeThatIsNotListedAsksEverLessOften(t *testing.T) {
	b := rosterBench("a")
	b.roster = nil
	b.run(time.Minute)
	require.LessOrEqual(t, b.reads, 8)
	b.reads = 0
	b.run(10 * longestBackoff)
	assert.InDelta(t, 10, b.reads, 1)
}
