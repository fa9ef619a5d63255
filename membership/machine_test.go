package membership

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

func TestALeaseEndsBeforeItsNodeIsDropped(t *testing.T) {
	b := formed(t, "a", "b", "c")
	lost, kept := b.nodes[0], b.nodes[1]
	tenure := kept.last.Standing.Tenure
	b.isolate("a")
	b.run(testLease+testLease/4, func() {
		if b.now < lost.last.Standing.Until {
			require.Contains(t, kept.names(), "a")
		}
	})
	assert.Equal(t, []string{"b", "c"}, kept.names())
	assert.Equal(t, tenure, kept.last.Standing.Tenure)

	report := lost.Report(b.now)
	assert.Equal(t, []string{"b", "c"}, report.Missing)
	assert.Contains(t, report.Why, "cannot reach b, c")
}

func TestOfTwoNodesOnlyTheOlderGoesOnAlone(t *testing.T) {
	b := formed(t, "a", "b")
	b.isolate("a")
	b.run(2 * testLease)
	assert.Equal(t, []string{"a"}, b.nodes[0].names())
	assert.Empty(t, b.nodes[0].Report(b.now).Why)
	assert.Contains(t, b.nodes[1].Report(b.now).Why, "Recover")
}

func TestAMemberThatMovesGetsAViewWithItsNewAddress(t *testing.T) {
	b := formed(t, "a", "b", "c")
	c := b.nodes[2]
	tenure := c.last.Standing.Tenure
	c.Discover(b.now, wire.Hints{Self: "elsewhere", JoinAddrs: []string{"a", "b"}})
	b.step(c)
	b.run(testLease)
	v := b.nodes[0].view()
	assert.Equal(t, "elsewhere", v.Members[v.Index(c.incarnation)].Addr)
	assert.Equal(t, tenure, c.last.Standing.Tenure, "it lost its holds")
}

func TestANodeThatLeavesIsNotWaitedFor(t *testing.T) {
	b := formed(t, "a", "b", "c")
	b.need(b.nodes[0], wire.Needs{Leave: true})
	b.run(20 * time.Millisecond)
	assert.Equal(t, []string{"b", "c"}, b.nodes[1].names())
	assert.True(t, b.nodes[0].last.Left)
}

func TestANodeThatLeavesGivesUpItsLeaseFirst(t *testing.T) {
	b := formed(t, "a", "b", "c")
	b.nodes[0].Need(b.now, wire.Needs{Leave: true})
	assert.LessOrEqual(t, b.nodes[0].Step(b.now).Standing.Until, b.now, "it consents to its drop with a lease")
}

// The lock machine may be too busy to see the lapse. All that it finds afterwards is the new tenure.
func TestALapseEndsTheTenure(t *testing.T) {
	b := formed(t, "a")
	n := b.nodes[0]
	before := n.last.Standing
	require.Equal(t, testLease/10, before.Until-before.Notice)
	b.now = before.Notice
	b.step(n)
	require.Greater(t, n.last.Standing.Notice, b.now)
	assert.NotEqual(t, before.Tenure, n.last.Standing.Tenure, "the holds are valid again")
}

// propose sends one node a Prepare or an Accept in the name of the first, and returns the answers.
func (b *bench) propose(to *benchNode, kind wire.ControlKind, ballot uint64) (answers []wire.Control) {
	next := *to.last.Standing.View
	next.Epoch++
	to.Receive(b.now, wire.Control{Kind: kind, From: b.nodes[0].status, Ballot: ballot, Proposal: &wire.Proposal{View: &next}})
	for _, out := range to.Step(b.now).Send {
		if out.Kind != wire.Ping {
			answers = append(answers, out.Control)
		}
	}
	return answers
}

func TestAnAcceptorKeepsItsPromise(t *testing.T) {
	b := formed(t, "a", "b", "c")
	acceptor := b.nodes[1]
	require.Len(t, b.propose(acceptor, wire.Prepare, 130), 1)

	refusal := b.propose(acceptor, wire.Accept, 64)[0]
	assert.Equal(t, wire.Promise, refusal.Kind, "it accepted a lower ballot")
	assert.EqualValues(t, 130, refusal.Ballot)
	assert.Equal(t, wire.Accepted, b.propose(acceptor, wire.Accept, 130)[0].Kind)
}

// The view that one member has accepted may have been chosen, so the leader must propose it before its own.
func TestAProposerAdoptsTheViewThatWasAccepted(t *testing.T) {
	b := formed(t, "a", "b", "c")
	next := b.nodes[1].view().Epoch + 1
	require.Equal(t, wire.Accepted, b.propose(b.nodes[1], wire.Accept, 130)[0].Kind)
	b.isolate("c")
	b.run(3*testLease, func() {
		if b.nodes[1].view().Epoch == next {
			require.Equal(t, []string{"a", "b", "c"}, b.nodes[1].names())
		}
	})
	assert.Equal(t, []string{"a", "b"}, b.nodes[1].names())
	assert.Equal(t, next+1, b.nodes[1].view().Epoch)
}

func TestLargestCliquePrefersOlderMembers(t *testing.T) {
	for name, c := range map[string]struct {
		links []algo.Set
		want  algo.Set
	}{
		"all linked":      {[]algo.Set{0b111, 0b111, 0b111}, 0b111},
		"one dead link":   {[]algo.Set{0b111, 0b011, 0b101}, 0b011},
		"size before age": {[]algo.Set{0b0011, 0b1111, 0b1110, 0b1110}, 0b1110},
	} {
		assert.Equal(t, c.want, largestClique(c.links, algo.Everyone(len(c.links)), func(algo.Set) bool { return true }), name)
	}
}

func TestAPeersNameStaysText(t *testing.T) {
	assert.Equal(t, `b, "\x1b[2Jc"`, list([]string{"b", "\x1b[2Jc"}))
}

func TestNoViewBeginsThatASilentMemberWouldSitOut(t *testing.T) {
	b := formed(t, "a", "b", "c")
	a := b.nodes[0]
	old := a.last.Standing.View
	b.isolate("c")
	a.Need(b.now, wire.Needs{View: old.ViewID, NewView: true})
	b.step(a)
	b.run(2 * testLease)
	assert.Equal(t, []string{"a", "b"}, a.names())
	assert.Equal(t, old.Epoch+1, a.last.Standing.View.Epoch, "a view had the silent member")
}

func TestANewcomerWaitsForAMembersHandoffs(t *testing.T) {
	for _, closing := range []int{0, 1} { // The first is the leader.
		b := formed(t, "a", "b", "c")
		b.need(b.nodes[closing], wire.Needs{HandingOff: true})
		d := b.add("d", 0, "a", "b", "c")
		b.run(2*testLease, b.neverGrants(t, d))
		b.requireGranting(t, b.nodes[:3]...)
		b.need(b.nodes[closing], wire.Needs{})
		b.run(testLease / 4)
		b.requireGranting(t, b.nodes...)
	}
}
