package locks

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/lamport"
)

func TestOwnMessagesKeepTheirWireFormat(t *testing.T) {
	x := newCluster(t, wire.RicartAgrawala, 2, Config{}).nodes[0]
	sent := answer{
		entries: []entry{{key: "a", mode: algo.Shared, stance: Waits, age: 5, fence: 6}},
		waits:   []*wait{{id: 7, key: "b", mode: algo.Exclusive, limit: 8, nested: true, keeps: []algo.Claim{{Name: "c", Mode: algo.Shared}}}},
		rows:    3, cut: true, newest: 9,
	}
	x.sendQuestion(1, 4, question{name: "a"})
	x.sendQuestion(1, 4, question{waits: true, upTo: 3})
	x.sendAnswer(1, 4, sent)

	b, _ := x.Pull(1)
	survey := lamport.Stamp{Time: 4}
	require.Equal(t, []algo.Message{
		{Kind: 32, Stamp: survey, Name: "a"},
		{Kind: 33, Stamp: survey, Set: 3},
		{Kind: 34, Stamp: lamport.Stamp{Time: 4, Node: 3}, Name: "a", Mode: algo.Shared, Time: 5, Set: 6},
		{Kind: 35, Stamp: survey, Name: "b", Mode: algo.Exclusive, Set: 7, Time: 8, Try: true},
		{Kind: 36, Stamp: survey, Name: "c", Mode: algo.Shared},
		{Kind: 37, Stamp: survey, Set: 9, Try: true},
	}, b.Messages)

	var got answer
	for i := 2; i <= 5; i++ {
		require.Equal(t, i == 5, got.unpack(&b.Messages[i]))
	}
	require.Equal(t, sent, got)
}
