package membership

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

func TestTheFirstStartNeedsEverySeed(t *testing.T) {
	b := newBench(3, "a", "b")
	b.run(3*testLease, b.neverGrants(t, b.nodes...))
	assert.Contains(t, b.nodes[0].Report(b.now).Why, "2 of 3 expected nodes have met")

	b.add("c", 3, "a")
	b.run(testLease, b.neverGrants(t, b.nodes...))
	b.run(formingTime - testLease)
	b.requireGranting(t, b.nodes...)
}

func TestTwoOfThreeAreEnoughAndOneNeverIs(t *testing.T) {
	b := formed(t, "a", "b", "c")
	a, second, c := b.nodes[0], b.nodes[1], b.nodes[2]
	for _, n := range []*benchNode{c, second} {
		b.need(n, wire.Needs{Leave: true})
		b.run(testLease / 2)
		require.True(t, n.last.Left)
		b.kill(n)
	}
	require.Equal(t, []string{"a"}, a.names())
	b.run(testLease)
	b.run(3*testLease, b.neverGrants(t, a))
	report := a.Report(b.now)
	assert.Contains(t, report.Why, "cannot reach b, c: 1 of 3 seeds is no quorum")
	assert.Equal(t, []string{"b", "c"}, report.Missing)

	c = b.add("c", 3, "a") // It has no memory, but a has.
	b.run(testLease, b.neverGrants(t, a, c))
	b.run(testLease)
	b.requireGranting(t, a, c)
}

func TestOnlyAClusterWithALeaseAdmits(t *testing.T) {
	b := formed(t, "a", "b", "c")
	a, old := b.nodes[0], b.nodes[0].view().Cluster
	b.need(b.nodes[2], wire.Needs{Leave: true})
	b.run(testLease / 2)
	b.need(b.nodes[1], wire.Needs{Leave: true})
	b.run(testLease / 2)
	b.nodes = b.nodes[:1]
	b.run(2 * testLease)

	c := b.add("c", 3, "a")
	b.run(2 * testLease)
	b.requireGranting(t, a, c)
	assert.NotEqual(t, old, c.view().Cluster, "it was admitted to a cluster with no lease")
}

func TestALeaderWithNoLeasePlansNoAdmission(t *testing.T) {
	b := formed(t, "a", "b", "c")
	a := b.nodes[0]
	b.need(a, wire.Needs{NewView: true})
	b.add("d", 0, "a", "b", "c")
	b.run(viewGap * 4 / 5) // The leader hears d, but it is too soon for another view.

	leased := a.member.planner.plan(true, false)
	require.NotNil(t, leased)
	require.Contains(t, leased.View.Names(), "d")
	assert.Nil(t, a.member.planner.plan(false, false))
}

func TestAViewThatIsOnlyCutOffResumes(t *testing.T) {
	b := formed(t, "a", "b", "c")
	old := b.nodes[0].view()
	b.cut = func(_, _ string) bool { return true }
	b.run(5 * testLease)
	b.heal()
	b.run(testLease / 2)
	b.requireGranting(t, b.nodes...)
	assert.Equal(t, old, b.nodes[0].view())
}

func TestFoundersWaitForTheLongestLeaseThatAnyRemembers(t *testing.T) {
	const long = 5 * testLease
	b := newBenchWith(long, 3, "a", "b", "c")
	b.run(long + testLease)
	a, second := b.nodes[0], b.nodes[1]
	b.kill(b.nodes[2])
	a.cfg.Lease, second.cfg.Lease = testLease, testLease
	b.restart(a, a.saved)
	b.run(long)
	b.restart(second, nil)
	b.run(long, b.neverGrants(t, a, second))
	b.run(testLease)
	b.requireGranting(t, a, second)
}

func TestAFounderChecksTheWaitForItself(t *testing.T) {
	b := newBench(3, "a", "b")
	b.run(formingTime)
	proposer, voter := b.nodes[0], b.nodes[1]
	propose := func(wait time.Duration) wire.Phase {
		v := &wire.View{ViewID: wire.ViewID{Cluster: 1, Epoch: 1}, Members: []wire.Member{proposer.status.Member, voter.status.Member}, Base: 1}
		voter.Receive(b.now, wire.Control{Kind: wire.Form, From: proposer.status, Proposal: &wire.Proposal{View: v, Outlast: wait}})
		return voter.phase()
	}
	require.Equal(t, wire.Free, propose(2*testLease), "it voted too soon")
	require.Equal(t, wire.Voted, propose(testLease))
}

func TestASeedThatOnlyVotedFoundsNothingWithOthers(t *testing.T) {
	b := newBench(3, "a", "b", "c")
	c := b.nodes[2]
	b.cut = func(_, to string) bool { return to == "c" && c.phase() == wire.Voted }
	b.run(formingTime)
	b.requireGranting(t, b.nodes[:2]...)

	b.isolate("a", "b")
	b.start(c, c.cfg, c.saved)
	b.add("d", 3, "c")
	b.add("e", 3, "c", "d")
	b.run(3*testLease, b.neverGrants(t, b.nodes[2:]...))
}

func TestFoundersProposeAgainAListThatMayHaveBeenChosen(t *testing.T) {
	voted := wire.SeedList{Generation: 1, Expect: 3, Names: []string{"a", "c", "e"}}
	b := newBench(3, "b", "c", "d", "e")
	for _, n := range []*benchNode{b.nodes[1], b.nodes[3]} {
		b.restart(n, &wire.State{Name: n.cfg.Name, Memory: wire.Memory{Seeds: voted, Floor: 1}})
	}
	var first *wire.View
	b.run(2*formingTime, func() { first = cmp.Or(first, b.nodes[0].view()) })
	b.requireGranting(t, b.nodes...)
	assert.Equal(t, voted.Names, first.Seeds.Names)
}

func TestNewSeedsAreBoundByAListThatOneOfThemRemembers(t *testing.T) {
	b := formed(t, "a", "b", "c")
	c := b.nodes[2]
	b.isolate("a", "b")
	b.add("d", 3, "c")
	b.add("e", 3, "c", "d")
	b.run(testLease)
	b.run(4*testLease, b.neverGrants(t, b.nodes[2:]...))
	b.requireGranting(t, b.nodes[:2]...)

	b.start(c, c.cfg, c.saved, "d", "e")
	b.run(4*testLease, b.neverGrants(t, b.nodes[2:]...))
}

func TestFoundersWithNoMemoryMustOutnumberTheRestOfJoin(t *testing.T) {
	b := newBench(3, "a", "b", "c", "d", "e", "f")
	b.isolate("a", "b", "c")
	b.run(3*testLease, b.neverGrants(t, b.nodes...))
	assert.Contains(t, b.nodes[0].Report(b.now).Why, "only 3 of 6 hosts have met, and a cluster may be running on the others in Join (d, e, f)")

	b.isolate("a", "b", "c", "d")
	b.run(testLease, b.neverGrants(t, b.nodes[4:]...))
	b.requireGranting(t, b.nodes[:4]...)
	assert.Contains(t, b.nodes[0].Report(b.now).Warnings[0], "4 nodes have an Expect (a, b, c, d), but Expect is 3")
}

func TestFoundersMustBeMostOfARaisedExpect(t *testing.T) {
	b := formed(t, "a", "b", "c")
	a, second := b.nodes[0], b.nodes[1]
	b.kill(b.nodes[2])
	for _, n := range b.nodes {
		n.cfg.Expect = 5
		b.restart(n, n.saved)
	}
	b.run(3*testLease, b.neverGrants(t, a, second))
}

func TestANodeThatRestartsWithNoExpectIsNoSeed(t *testing.T) {
	b := formed(t, "a", "b", "c")
	for _, n := range b.nodes[1:] {
		b.need(n, wire.Needs{Leave: true})
		b.run(testLease / 4)
		n.cfg.Expect = 0
		b.restart(n, nil)
		b.run(testLease / 4)
	}
	b.run(testLease)
	b.run(testLease, b.neverGrants(t, b.nodes...))
}

func TestNoClusterFormsBesideANodeOfAnotherVersion(t *testing.T) {
	old := wire.Fault{Kind: wire.OtherVersion, Detail: "upgrade it"}
	for name, c := range map[string]struct {
		end  func(*bench, *benchNode)
		wait time.Duration
	}{
		"its port closes": {func(b *bench, n *benchNode) { n.Fail(b.now, "x", wire.Fault{Vacant: true}) }, testLease},
		"it is upgraded":  {func(b *bench, n *benchNode) { n.Meet(b.now, "x") }, testLease},
		"it falls silent": {func(*bench, *benchNode) {}, 9 * testLease},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(1, "a")
			a := b.nodes[0]
			for range 6 {
				a.Fail(b.now, "x", old)
				b.step(a)
				b.run(time.Second, b.neverGrants(t, a))
			}
			assert.Contains(t, a.Report(b.now).Why, "upgrade it")
			require.ErrorContains(t, a.Recover(b.now), "may be granting locks")

			c.end(b, a)
			b.step(a)
			b.run(c.wait, b.neverGrants(t, a))
			b.run(testLease)
			b.requireGranting(t, a)
		})
	}
}

func TestTwoMigratedDirectoriesOfThreeAreEnough(t *testing.T) {
	const floor = 1 << 60
	migrated := func(name string, last ...string) *wire.State {
		return &wire.State{Name: name, Memory: wire.Memory{Seeds: wire.SeedList{Names: last}, Lease: testLease, Floor: floor}}
	}
	b := newBench(3, "a", "b", "c")
	a, second := b.nodes[0], b.nodes[1]
	b.isolate("c")
	b.restart(a, migrated("a", "a", "b", "c"))
	b.run(2*testLease, b.neverGrants(t, a, second))

	b.restart(second, migrated("b", "b", "c"))
	b.run(formingTime)
	b.requireGranting(t, a, second)
	assert.Equal(t, []string{"a", "b", "c"}, a.view().Seeds.Names)
	assert.GreaterOrEqual(t, a.view().Base, int64(floor))
}

func TestRecoverAfterForgetsTheListAndStillNeedsExpectSeeds(t *testing.T) {
	b := newBench(3, "a", "b", "c")
	b.change(func(c *Config) { c.RecoverAfter = 5 * testLease })
	b.run(formingTime)
	a := b.nodes[0]
	b.nodes = b.nodes[:1]
	b.start(a, a.cfg, a.saved)
	b.add("d", 3, "a")
	b.add("e", 3, "a", "d")
	b.run(5*testLease, b.neverGrants(t, b.nodes...))
	assert.Contains(t, a.Report(b.now).Why, "cannot reach the seeds b, c")

	b.isolate("e")
	b.run(5*testLease, b.neverGrants(t, b.nodes...))
	b.heal()
	b.run(testLease)
	b.requireGranting(t, b.nodes...)
}

func TestRecoverMakesTheSurvivorsTheList(t *testing.T) {
	b := formed(t, "a", "b", "c")
	a := b.nodes[0]
	require.ErrorContains(t, a.Recover(b.now), "needs no recovery")
	b.nodes = b.nodes[:1]
	b.run(2 * testLease)
	require.NoError(t, a.Recover(b.now))
	b.step(a)
	b.run(testLease, b.neverGrants(t, a))
	b.run(testLease / 4)
	b.requireGranting(t, a)

	b.add("d", 3, "a")
	b.add("e", 3, "a", "d")
	b.run(testLease)
	assert.Equal(t, 3, a.view().Seeds.Expect)
	assert.Equal(t, []string{"a", "d", "e"}, a.view().Seeds.Names)
}

func TestARecoveryThatIsGivenUpSparesAnothers(t *testing.T) {
	b := formed(t, "a", "b", "c", "d", "e")
	b.nodes = b.nodes[:2]
	b.run(2 * testLease)
	for _, n := range b.nodes {
		require.NoError(t, n.Recover(b.now))
		b.step(n)
	}
	b.run(testLease / 2)
	b.nodes[0].CancelRecovery(b.now)
	b.step(b.nodes[0])
	b.run(2 * testLease)
	assert.Equal(t, []string{"a", "b"}, b.nodes[0].names())
}

func TestANodeThatCannotConnectSaysSoAndDoesNotRecover(t *testing.T) {
	b := formed(t, "a", "b", "c")
	a := b.nodes[0]
	b.isolate("a")
	b.run(2 * testLease)
	a.Fail(b.now, "b", wire.Fault{Kind: wire.Local, Detail: "too many open files"})
	b.step(a)
	assert.Equal(t, "too many open files", a.Report(b.now).Why)
	assert.ErrorContains(t, a.Recover(b.now), "too many open files")
}
