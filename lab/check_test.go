package lab_test

import (
	"encoding/xml"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/lab"
)

var pair = lab.Case{Nodes: 2, Entries: 1}

// A toy is a node made of functions. By default it does nothing.
type toy struct {
	lab.Env[int]
	value   int
	waits   bool
	kept    any
	request func(*toy)           `state:"-"`
	receive func(*toy, int, int) `state:"-"`
}

func (n *toy) Request() { n.request(n) }
func (n *toy) Release() {}

func (n *toy) Receive(from, m int) {
	if n.receive != nil {
		n.receive(n, from, m)
	}
}

func toys(request func(*toy), receive func(n *toy, from, m int)) lab.Algorithm {
	return lab.Define(func(env lab.Env[int]) lab.Node[int] { return &toy{Env: env, request: request, receive: receive} })
}

func TestTheShippedAlgorithmsPassAndNeedTheirAssumptions(t *testing.T) {
	for _, a := range []lab.Algorithm{lab.RicartAgrawala(), lab.TokenRing()} {
		require.NoError(t, lab.Check(a, lab.Case{Nodes: 3, Entries: 1}))
		for says, c := range map[string]lab.Case{"is lost": {Losses: 1}, "crashes": {Crashes: 1}} {
			c.Nodes, c.Entries = 2, 1
			err := lab.Check(a, c)
			require.ErrorIs(t, err, lab.ErrDeadlock)
			require.ErrorContains(t, err, "Exclusion holds")
			require.ErrorContains(t, err, says)
		}
	}
}

func TestOnlyReorderLetsAMessageOvertake(t *testing.T) {
	a := toys(func(n *toy) { n.Send(1-n.Self, 1); n.Send(1-n.Self, 2) }, func(n *toy, _, m int) {
		if m < n.value {
			panic("overtaken")
		}
		n.value = m
	})
	require.ErrorIs(t, lab.Check(a, pair), lab.ErrDeadlock)
	require.ErrorContains(t, lab.Check(a, lab.Case{Nodes: 2, Entries: 1, Reorder: true}), "overtaken")

	run := lab.Start(a, 2)
	run.Request(0)
	run.Delay(0, 1)
	run.Deliver(0, 1)
	require.NoError(t, run.Err())
	run.Deliver(0, 1)
	require.ErrorContains(t, run.Err(), "overtaken")
}

func TestExclusionIsReportedBeforeAShorterDeadlock(t *testing.T) {
	a := toys(func(n *toy) { n.Send(n.Self, 0) }, func(n *toy, _, _ int) { n.Enter() })
	require.ErrorIs(t, lab.Check(a, pair), lab.ErrExclusion)
	a = toys(func(n *toy) {
		if n.Self > 0 {
			n.Enter()
		}
	}, nil)
	require.ErrorIs(t, lab.Check(a, pair), lab.ErrDeadlock)
	require.ErrorIs(t, lab.Check(a, lab.Case{Nodes: 3, Entries: 1}), lab.ErrExclusion)
}

func TestMessagesThatGoRoundStarveAWaiter(t *testing.T) {
	a := toys(func(n *toy) { n.Send(1-n.Self, 7) }, func(n *toy, from, m int) { n.Send(from, m) })
	err := lab.Check(a, pair)
	require.ErrorIs(t, err, lab.ErrStarvation)
	require.ErrorContains(t, err, "and then, for ever:\n:--->|    1 gets 7 from 0; sends 7 to 0\n:<---|    0 gets 7 from 1")
	_, _, err = lab.Measure(a, 2)
	require.ErrorIs(t, err, lab.ErrStarvation)
}

// An unfair coordinator serves the lowest number first.
type unfair struct{ central }

func (n *unfair) Receive(from int, m string) {
	if m == "done" {
		slices.Sort(n.queue[1:])
	}
	n.central.Receive(from, m)
}

func TestANodeThatIsAlwaysPassedOverStarves(t *testing.T) {
	a := lab.Define(func(env lab.Env[string]) lab.Node[string] { return &unfair{central{Env: env}} })
	require.NoError(t, lab.Check(a, pair))
	err := lab.Check(a, lab.Case{Nodes: 3, Entries: 1})
	require.ErrorIs(t, err, lab.ErrStarvation)
	require.ErrorContains(t, err, "node 2 is still waiting when the others have entered 100 times")
}

func TestMistakesAreExplained(t *testing.T) {
	shared, taken := 0, false
	for says, requests := range map[string][]func(*toy){
		`^panic: node 0 at check_test.go:\d+: .*divide by zero\n\n.*\n.*0 asks$`: {func(n *toy) { n.value = 1 / n.value }},
		`^misuse: node 0 at check_test.go:\d+: it sends to node 2, and`:          {func(n *toy) { n.Send(2, 0) }},
		`^misuse: node 0 at check_test.go:\d+: it calls Enter with no Request`:   {func(n *toy) { n.Enter(); n.Enter() }},
		`^misuse: node 0: a chan int cannot be compared: keep it out`:            {func(n *toy) { n.kept = make(chan int) }},
		`^misuse: .* its Env is empty`:                                           {func(*toy) { lab.Env[int]{}.Enter() }, func(*toy) { lab.Env[int]{}.Send(1, 0) }},
		`^misuse: node 0 ends its goroutine`:                                     {func(*toy) { runtime.Goexit() }},
		`^misuse: .* more than 256 messages in one step`: {func(n *toy) {
			for {
				n.Send(1, 0)
			}
		}},
		`^not deterministic: node \d`: {
			func(n *toy) { n.value = rand.IntN(2) },
			func(n *toy) { n.Send(1, rand.Int()) },
			func(n *toy) { n.kept = time.Now(); time.Sleep(time.Millisecond) },
			func(n *toy) { shared++; n.value = shared },
			func(n *toy) {
				for key := range map[int]bool{1: true, 2: true, 3: true, 4: true, 5: true} {
					n.value = key
				}
			},
			func(n *toy) { // Each call, repeated at once, does the same.
				if n.waits = taken; n.Self == 1 {
					taken, n.waits = true, false
				}
			},
		},
	} {
		for i, request := range requests {
			err := lab.Check(toys(request, nil), pair)
			require.Error(t, err, says)
			require.Regexp(t, says, err.Error(), i)
		}
	}
}

func TestAMapIsFineIfItsOrderChoosesNothing(t *testing.T) {
	require.ErrorIs(t, lab.Check(toys(func(n *toy) {
		peers := map[int]bool{0: true, 1: true}
		for peer := range peers {
			n.Send(peer, 0)
		}
		n.kept = peers
	}, nil), pair), lab.ErrDeadlock)
}

func TestAStepThatNeverReturnsIsGivenUp(t *testing.T) {
	lab.Limit(t, 1000, time.Minute, time.Second)
	err := lab.Check(toys(func(*toy) { <-t.Context().Done() }, nil), pair)
	require.ErrorContains(t, err, "stuck: a step of node 0 has not returned in 1s")
	require.ErrorContains(t, err, "0 asks")
}

func TestASpaceThatIsTooLargeIsGivenUp(t *testing.T) {
	ask := func(n *toy) { n.Send(1-n.Self, 0) }
	doubling := toys(ask, func(n *toy, from, _ int) { n.Send(from, 0); n.Send(from, 0) })
	require.ErrorContains(t, lab.Check(doubling, pair), "too large: more than 40 messages are in flight")
	_, _, err := lab.Measure(doubling, 2)
	require.ErrorContains(t, err, "too large")

	counting := toys(ask, func(n *toy, from, m int) { n.Send(from, m+1) })
	lab.Limit(t, 1000, time.Minute, time.Minute)
	require.ErrorContains(t, lab.Check(counting, pair), "too large: there are more than 1000 states")
	lab.Limit(t, 1000, 0, time.Minute)
	require.ErrorContains(t, lab.Check(counting, pair), "too large: the search has not ended")
}

func TestABadCaseIsRefused(t *testing.T) {
	for says, c := range map[string]lab.Case{
		"Nodes is 0": {}, "Nodes is 5": {Nodes: 5, Entries: 1}, "Entries is 0": {Nodes: 2},
		"Losses is -1": {Nodes: 2, Entries: 1, Losses: -1}, "Crashes is 2": {Nodes: 2, Entries: 1, Crashes: 2},
	} {
		require.ErrorContains(t, lab.Check(coordinator, c), says)
	}
	require.ErrorContains(t, lab.Check(lab.Algorithm{}, pair), "make one with Define")
	require.ErrorContains(t, lab.Check(lab.Define(func(lab.Env[int]) lab.Node[int] { return nil }), pair), "must return a node")
}

func TestAFailureIsDrawn(t *testing.T) {
	c := lab.Case{Nodes: 2, Entries: 1, Crashes: 1, SVG: filepath.Join(t.TempDir(), "run.svg")}
	require.ErrorIs(t, lab.Check(lab.RicartAgrawala(), c), lab.ErrDeadlock)
	svg, err := os.ReadFile(c.SVG)
	require.NoError(t, err)
	var picture struct {
		Words []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal(svg, &picture))
	require.Subset(t, picture.Words, []string{"asks", "request", "crashes"})

	c.SVG = filepath.Join(c.SVG, "run.svg")
	err = lab.Check(lab.RicartAgrawala(), c)
	require.ErrorIs(t, err, lab.ErrDeadlock)
	require.ErrorContains(t, err, c.SVG)
}

func TestTheLabLinksNoNetworking(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "peerlock/tokenring")
	require.NotContains(t, strings.Fields(string(out)), "net", "gRPC and memberlist both need it")
}
