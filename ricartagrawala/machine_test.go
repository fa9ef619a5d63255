package ricartagrawala_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/harness/algotest"
	"github.com/peerlock/peerlock/internal/modelcheck"
	"github.com/peerlock/peerlock/lamport"
	"github.com/peerlock/peerlock/ricartagrawala"
)

func create(cfg algo.Config) algo.Algorithm { return ricartagrawala.New(cfg) }

func TestTranscripts(t *testing.T) { algotest.Transcripts(t, create) }

func TestEveryTextbookEntryCostsTwoMessagesForEachOtherMember(t *testing.T) {
	for size := 1; size <= algo.MaxMembers; size++ {
		c := algotest.New(t, create, algo.Config{Members: algotest.Names(size), Cache: 8, Textbook: true})
		for entries := 1; entries <= 2; entries++ {
			c.Use(0, "x", algo.Exclusive)
			require.Len(t, c.Sent, entries*2*(size-1))
		}
	}
}

func TestContentionAddsNoMessagesAndEntriesFollowTheStamps(t *testing.T) {
	const size = 7
	c := algotest.New(t, create, algo.Config{Members: algotest.Names(size), Textbook: true})
	for i := size - 1; i >= 0; i-- { // All at the same Lamport time.
		c.Acquire(i, "x", algo.Exclusive, false)
	}
	for i, m := range c.Members {
		c.Settle()
		require.True(t, m.Holds("x"))
		c.Release(i, "x")
	}
	require.Len(t, c.Sent, size*2*(size-1))
}

func TestASenselessMessageIsAnErrorAndChangesNothing(t *testing.T) {
	c := algotest.New(t, create, algo.Config{Members: algotest.Names(3), Cache: 1})
	c.Acquire(0, "x", algo.Exclusive, false)
	m, ours, theirs := c.Members[0], c.Sent[0].Stamp, lamport.Stamp{Time: 1, Node: 1}
	for name, bad := range map[string]struct {
		from int
		msg  algo.Message
	}{
		"from itself":           {0, algo.Message{Kind: algo.Reply, Name: "x", Stamp: ours}},
		"from beyond the view":  {3, algo.Message{Kind: algo.Reply, Name: "x", Stamp: ours}},
		"from a negative index": {-1, algo.Message{Kind: algo.Reply, Name: "x", Stamp: ours}},
		"no name":               {1, algo.Message{Kind: algo.Request, Mode: algo.Shared, Stamp: theirs}},
		"no mode":               {1, algo.Message{Kind: algo.Request, Name: "x", Stamp: theirs}},
		"an unknown mode":       {1, algo.Message{Kind: algo.Request, Name: "x", Mode: 3, Stamp: theirs}},
		"another's request":     {2, algo.Message{Kind: algo.Request, Name: "x", Mode: algo.Shared, Stamp: theirs}},
		"another's cancel":      {2, algo.Message{Kind: algo.Cancel, Name: "x", Stamp: theirs}},
		"a reply to another":    {2, algo.Message{Kind: algo.Reply, Name: "x", Stamp: theirs}},
		"busy for no try":       {1, algo.Message{Kind: algo.Busy, Name: "x", Stamp: ours}},
		"a reply unasked for":   {2, algo.Message{Kind: algo.Reply, Name: "x", Stamp: ours}},
		"naming the asker":      {1, algo.Message{Kind: algo.Reply, Name: "x", Stamp: ours, Set: 1}},
		"naming no member":      {1, algo.Message{Kind: algo.Reply, Name: "x", Stamp: ours, Set: 8}},
		"names in a request":    {1, algo.Message{Kind: algo.Request, Name: "x", Mode: algo.Shared, Stamp: theirs, Set: 4}},
		"a report of no mode":   {1, algo.Message{Kind: algo.Report, Name: "x"}},
		"a return of no name":   {1, algo.Message{Kind: algo.Return}},
		"a ready with a name":   {1, algo.Message{Kind: algo.Reported, Name: "x"}},
		"the ring's message":    {1, algo.Message{Kind: algo.Pass, Name: "x"}},
	} {
		t.Run(name, func(t *testing.T) {
			before := modelcheck.Fingerprint(m.Machine)
			require.Error(t, m.Machine.Receive(bad.from, bad.msg))
			require.Equal(t, before, modelcheck.Fingerprint(m.Machine))
			require.Zero(t, m.Effects)
		})
	}
}
