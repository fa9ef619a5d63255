package tokenring_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/harness/algotest"
	"github.com/peerlock/peerlock/internal/modelcheck"
	"github.com/peerlock/peerlock/lamport"
	"github.com/peerlock/peerlock/tokenring"
)

func create(cfg algo.Config) algo.Algorithm { return tokenring.New(cfg) }

func TestTranscripts(t *testing.T) { algotest.Transcripts(t, create) }

func TestATextbookTokenGoesFromNeighbourToNeighbour(t *testing.T) {
	for size := 2; size <= algo.MaxMembers; size++ {
		c := algotest.New(t, create, algo.Config{Members: algotest.Names(size), Cache: 8, Textbook: true})
		for _, i := range []int{0, size - 1, size / 2, size / 2} {
			c.Use(i, "x", algo.Exclusive)
		}
		require.NotEmpty(t, c.Sent)
		for _, l := range c.Sent {
			if l.Kind == algo.Pass || l.Kind == algo.Jump {
				require.Equal(t, (l.From+1)%size, l.To)
			} else {
				require.Equal(t, algo.Want, l.Kind)
				require.Equal(t, (l.To+1)%size, l.From)
			}
		}
	}
}

// homeOf returns the member to which the first of them turns for a new name.
func homeOf(members []string, name string) string {
	var out algo.Effects
	m := tokenring.New(algo.Config{Members: members, Clock: new(lamport.Clock), Out: &out})
	out.Sent = nil
	m.Acquire(name, algo.Exclusive, false)
	if len(out.Sent) > 0 && out.Sent[0].Kind == algo.Fetch {
		return members[out.Sent[0].To]
	}
	return members[0]
}

// Two releases that disagreed on a home would each make a token.
func TestHomesAreTheSameInEveryRelease(t *testing.T) {
	for name, home := range map[string]string{
		"x":       "node52",
		"billing": "node27",
		"order/1": "node48",
		"order/2": "node14",
		"größe":   "node30",
	} {
		require.Equal(t, home, homeOf(algotest.Names(algo.MaxMembers), name), name)
	}
}

func TestHomesAreSpreadEvenlyAndMoveOnlyWhenTheirMemberLeaves(t *testing.T) {
	homes := map[string]int{}
	for n := range 4000 {
		name := fmt.Sprint("order/", n)
		home := homeOf([]string{"a", "b", "c", "d"}, name)
		if homes[home]++; home != "c" {
			require.Equal(t, home, homeOf([]string{"d", "a", "b"}, name))
		}
	}
	for _, count := range homes {
		require.InDelta(t, 1000, count, 100)
	}
}

func TestASenselessMessageIsAnErrorAndChangesNothing(t *testing.T) {
	const a, b, c = 0, 1, 2 // The home of x is c, and that of y is a.
	cluster := algotest.New(t, create, algo.Config{Members: []string{"a", "b", "c"}, Cache: 1})
	cluster.Use(a, "x", algo.Exclusive)
	m, ofB := cluster.Members[a], lamport.Stamp{Time: 1, Node: b}
	for name, bad := range map[string]struct {
		from int
		msg  algo.Message
	}{
		"from itself":                   {a, algo.Message{Kind: algo.Busy, Name: "x"}},
		"from beyond the view":          {3, algo.Message{Kind: algo.Busy, Name: "x"}},
		"from a negative index":         {-1, algo.Message{Kind: algo.Busy, Name: "x"}},
		"no name":                       {b, algo.Message{Kind: algo.Want}},
		"a want from the predecessor":   {c, algo.Message{Kind: algo.Want, Name: "x"}},
		"a pass from the successor":     {b, algo.Message{Kind: algo.Pass, Name: "y"}},
		"a second token by pass":        {c, algo.Message{Kind: algo.Pass, Name: "x"}},
		"a second token by jump":        {b, algo.Message{Kind: algo.Jump, Name: "x"}},
		"a jump out of the view":        {b, algo.Message{Kind: algo.Jump, Name: "y", Stamp: lamport.Stamp{Node: 3}}},
		"a stranger's signature":        {c, algo.Message{Kind: algo.Pass, Name: "y", Set: 1 << 3}},
		"a fetch from the wrong home":   {b, algo.Message{Kind: algo.Fetch, Name: "x"}},
		"another's try as a fetch":      {c, algo.Message{Kind: algo.Fetch, Name: "y", Try: true, Stamp: ofB}},
		"a referral by the wrong home":  {b, algo.Message{Kind: algo.Refer, Name: "x", Stamp: ofB}},
		"a referral of our own fetch":   {c, algo.Message{Kind: algo.Refer, Name: "x"}},
		"here to the wrong home":        {b, algo.Message{Kind: algo.Here, Name: "x"}},
		"a probe with no mode":          {c, algo.Message{Kind: algo.Probe, Name: "x", Stamp: ofB}},
		"another's recall":              {c, algo.Message{Kind: algo.Recall, Name: "x", Stamp: ofB}},
		"an unsign for another":         {c, algo.Message{Kind: algo.Unsign, Name: "x", Stamp: ofB}},
		"a report after ready":          {b, algo.Message{Kind: algo.Holds, Name: "x", Mode: algo.Shared}},
		"ready twice":                   {b, algo.Message{Kind: algo.Ready}},
		"the other algorithm's message": {b, algo.Message{Kind: algo.Request, Name: "x", Mode: algo.Shared, Stamp: ofB}},
	} {
		t.Run(name, func(t *testing.T) {
			before := modelcheck.Fingerprint(m.Machine)
			require.Error(t, m.Machine.Receive(bad.from, bad.msg))
			require.Equal(t, before, modelcheck.Fingerprint(m.Machine))
			require.Zero(t, m.Effects)
		})
	}
}
