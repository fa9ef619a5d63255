package views

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// These tests show single rules on a network with no delay. Package sim tests them all together.

const testLease = 2 * time.Second

// A bench is some machines on one clock. A node's address is its name.
type bench struct {
	now   wire.Time
	nodes []*benchNode
	cut   func(from, to string) bool
}

type benchNode struct {
	*Machine
	last     wire.Step
	saved    *wire.State
	diskFull bool
}

func newBench(expect int, names ...string) *bench {
	b := &bench{cut: func(_, _ string) bool { return false }}
	for i, name := range names {
		n := &benchNode{}
		n.Machine = New(Config{
			Name: name, Addr: name, Expect: expect, Lease: testLease,
			Rand: rand.New(rand.NewPCG(uint64(i), 0)), Wall: func() int64 { return 0 },
			Save: func(s wire.State) error {
				if n.diskFull {
					return errors.New("no space left on device")
				}
				n.saved = &s
				return nil
			},
		}, nil, 0)
		n.Discover(0, wire.Hints{Seeds: names})
		b.nodes = append(b.nodes, n)
	}
	return b
}

func (b *bench) step(n *benchNode) {
	n.last = n.Step(b.now)
	for _, out := range n.last.Send {
		for _, to := range b.nodes {
			if to.cfg.Addr == out.To && !b.cut(n.cfg.Addr, out.To) {
				to.Receive(b.now, out.Control)
				b.step(to)
			}
		}
	}
}

// run lets time pass, and calls each, if given, after every millisecond.
func (b *bench) run(span time.Duration, each ...func()) {
	for end := b.now + span; b.now < end; b.now += time.Millisecond {
		for _, n := range b.nodes {
			if b.now >= n.last.Deadline {
				b.step(n)
			}
		}
		for _, f := range each {
			f()
		}
	}
}

func (b *bench) isolate(name string) {
	b.cut = func(from, to string) bool { return from == name || to == name }
}

// restart replaces a node's process by one that starts from saved, which may be nil.
func (b *bench) restart(n *benchNode, saved *wire.State, seeds ...string) {
	n.Machine, n.last = New(n.cfg, saved, b.now), wire.Step{Standing: &wire.Standing{}}
	n.Discover(b.now, wire.Hints{Seeds: seeds})
}

func (n *benchNode) names() []string {
	if v := n.last.Standing.View; v != nil {
		return v.Names()
	}
	return nil
}

func TestTooFewNodesSayHowManyHaveMet(t *testing.T) {
	b := newBench(3, "a", "b")
	b.run(3 * testLease)
	assert.Nil(t, b.nodes[0].names())
	assert.Contains(t, b.nodes[0].Report(b.now).Why, "2 of 3 expected nodes have met")
}

func TestAClockThatSays1970GivesPositiveFences(t *testing.T) {
	b := newBench(1, "a")
	b.run(time.Second)
	assert.Positive(t, b.nodes[0].last.Standing.View.Base)
}

func TestALeaseEndsBeforeItsNodeIsDropped(t *testing.T) {
	b := newBench(3, "a", "b", "c")
	b.run(time.Second)
	lost, kept := b.nodes[0], b.nodes[1]
	term := kept.last.Standing.Term
	b.isolate("a")
	b.run(testLease+testLease/4, func() {
		if b.now < lost.last.Standing.Until {
			require.Contains(t, kept.names(), "a")
		}
	})
	assert.Equal(t, []string{"b", "c"}, kept.names())
	assert.Equal(t, term, kept.last.Standing.Term)

	report := lost.Report(b.now)
	assert.Equal(t, []string{"b", "c"}, report.Missing)
	assert.Contains(t, report.Why, "cannot reach b, c")
}

func TestOfTwoNodesOnlyTheOlderGoesOnAlone(t *testing.T) {
	b := newBench(2, "a", "b")
	b.run(time.Second)
	b.isolate("a")
	b.run(2 * testLease)
	assert.Equal(t, []string{"a"}, b.nodes[0].names())
	assert.Empty(t, b.nodes[0].Report(b.now).Why)
	assert.Contains(t, b.nodes[1].Report(b.now).Why, "Recover")
}

func TestANodeThatLeavesIsNotWaitedFor(t *testing.T) {
	b := newBench(3, "a", "b", "c")
	b.run(time.Second)
	b.nodes[0].Leave(b.now)
	b.step(b.nodes[0])
	b.run(20 * time.Millisecond)
	assert.Equal(t, []string{"b", "c"}, b.nodes[1].names())
	assert.True(t, b.nodes[0].last.Left)
}

func TestANodeThatLeavesGivesUpItsLeaseFirst(t *testing.T) {
	b := newBench(3, "a", "b", "c")
	b.run(time.Second)
	b.nodes[0].Leave(b.now)
	assert.LessOrEqual(t, b.nodes[0].Step(b.now).Standing.Until, b.now, "it consents to its drop with a lease")
}

func TestRecoverRefusesWhileThereIsALease(t *testing.T) {
	b := newBench(3, "a", "b", "c")
	b.run(time.Second)
	assert.ErrorContains(t, b.nodes[0].Recover(b.now), "needs no recovery")
}

func TestAFullDiskCostsOnlyItsOwnNodeItsVote(t *testing.T) {
	b := newBench(3, "a", "b", "c")
	b.run(time.Second)
	full, other := b.nodes[2], b.nodes[0]
	full.diskFull = true
	other.Need(b.now, wire.Needs{View: other.last.Standing.View.ViewID, NewView: true})
	b.run(2 * testLease)
	assert.Equal(t, []string{"a", "b"}, other.names())
	assert.Contains(t, full.Report(b.now).Why, "no space left on device")

	full.diskFull = false
	b.run(testLease)
	assert.Equal(t, []string{"a", "b", "c"}, other.names())
}

// The lock machine may be too busy to see the lapse. All that it finds afterwards is the new term.
func TestALapseEndsTheTerm(t *testing.T) {
	b := newBench(1, "a")
	b.run(time.Second)
	n := b.nodes[0]
	before := n.last.Standing
	require.Equal(t, testLease/10, before.Until-before.Notice)
	b.now = before.Notice
	b.step(n)
	require.Greater(t, n.last.Standing.Notice, b.now)
	assert.NotEqual(t, before.Term, n.last.Standing.Term, "the holds are valid again")
}

func TestALeaseThatLapsesWhileTheDiskFailsEndsItsTerm(t *testing.T) {
	b := newBench(1, "a")
	b.run(time.Second)
	n := b.nodes[0]
	before := n.last.Standing
	n.diskFull = true
	n.Need(b.now, wire.Needs{View: before.View.ViewID, NewView: true})
	b.run(2 * testLease)
	require.Less(t, n.last.Standing.Notice, b.now)

	n.diskFull = false
	b.run(testLease)
	require.Greater(t, n.last.Standing.Notice, b.now)
	assert.NotEqual(t, before.Term, n.last.Standing.Term)
}

// propose sends one node a Prepare or an Accept in the name of the first, and returns the answers.
func (b *bench) propose(to *benchNode, kind wire.ControlKind, ballot uint64) (answers []wire.Control) {
	next := *to.last.Standing.View
	next.Epoch++
	to.Receive(b.now, wire.Control{Kind: kind, From: b.nodes[0].said, Ballot: ballot, Proposal: &wire.Proposal{View: &next}})
	for _, out := range to.Step(b.now).Send {
		if out.Kind != wire.Ping {
			answers = append(answers, out.Control)
		}
	}
	return answers
}

func TestAnAcceptorKeepsItsPromise(t *testing.T) {
	b := newBench(3, "a", "b", "c")
	b.run(time.Second)
	acceptor := b.nodes[1]
	require.Len(t, b.propose(acceptor, wire.Prepare, 130), 1)

	refusal := b.propose(acceptor, wire.Accept, 64)[0]
	assert.Equal(t, wire.Promise, refusal.Kind, "it accepted a lower ballot")
	assert.EqualValues(t, 130, refusal.Ballot)
	assert.Equal(t, wire.Accepted, b.propose(acceptor, wire.Accept, 130)[0].Kind)
}

func TestNothingIsSaidThatWasNotSaved(t *testing.T) {
	b := newBench(3, "a", "b", "c")
	b.run(time.Second)
	b.nodes[1].diskFull = true
	assert.Empty(t, b.propose(b.nodes[1], wire.Prepare, 64), "it promised what it could forget")
}

func TestARestartedMemberTakesNoLeaseInItsOldView(t *testing.T) {
	for restarts, keepsItsSeat := range map[int]bool{1: false, 2: true} { // One can be spared, and two cannot.
		b := newBench(3, "a", "b", "c")
		b.run(time.Second)
		old := b.nodes[0].last.Standing.View
		for _, n := range b.nodes[:restarts] {
			n.Machine = New(n.cfg, n.saved, b.now+testLease/10)
		}
		b.now += testLease / 10
		n := b.nodes[0]
		b.run(testLease+testLease/4, func() {
			if b.step(n); n.last.Standing.View != nil && n.last.Standing.View.ViewID == old.ViewID {
				require.True(t, n.last.Standing.Resting)
				require.Zero(t, n.last.Standing.Until)
			}
		})
		assert.Greater(t, n.last.Standing.Until, b.now)
		assert.Equal(t, keepsItsSeat, n.last.Standing.View.Index(old.Members[0].Incarnation) >= 0)
	}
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
		assert.Equal(t, c.want, largestClique(c.links, algo.Everyone(len(c.links))), name)
	}
}

func TestAPeersNameStaysText(t *testing.T) {
	assert.Equal(t, `b, "\x1b[2Jc"`, list([]string{"b", "\x1b[2Jc"}))
}

func TestNoViewBeginsThatASilentMemberWouldSitOut(t *testing.T) {
	b := newBench(3, "a", "b", "c")
	b.run(time.Second)
	a := b.nodes[0]
	old := a.last.Standing.View
	b.isolate("c")
	a.Need(b.now, wire.Needs{View: old.ViewID, NewView: true})
	b.step(a)
	b.run(2 * testLease)
	assert.Equal(t, []string{"a", "b"}, a.names())
	assert.Equal(t, old.Epoch+1, a.last.Standing.View.Epoch, "a view had the silent member")
}

func TestFullDisksAreNamedAsTheCause(t *testing.T) {
	b := newBench(3, "a", "b", "c")
	b.run(time.Second)
	a := b.nodes[0]
	b.nodes[1].diskFull, b.nodes[2].diskFull = true, true
	a.Need(b.now, wire.Needs{View: a.last.Standing.View.ViewID, NewView: true})
	b.step(a)
	b.run(2 * testLease)

	why := a.Report(b.now).Why
	assert.Contains(t, why, "cannot save to its DataDir")
	assert.NotContains(t, why, "Recover")
	require.ErrorContains(t, a.Recover(b.now), "cannot save to its DataDir")
	full := b.nodes[1].Report(b.now)
	assert.Contains(t, full.Why, "no space left on device")
	assert.NotContains(t, full.Missing, "a")
}

func TestARecoveryThatIsGivenUpSparesAnothers(t *testing.T) {
	b := newBench(5, "a", "b", "c", "d", "e")
	b.run(time.Second)
	b.cut = func(from, to string) bool { return from > "b" || to > "b" }
	b.run(2 * testLease)
	for _, n := range b.nodes[:2] {
		require.NoError(t, n.Recover(b.now))
		b.step(n)
	}
	b.run(testLease / 2)
	b.nodes[0].CancelRecovery(b.now)
	b.step(b.nodes[0])
	b.run(2 * testLease)
	assert.Equal(t, []string{"a", "b"}, b.nodes[0].names())
}
