package codec

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/wire"
)

var sampleSubject = locks.Subject{Name: "a\xff", Semaphore: true}

var sampleOverviewItems = []queries.Item{
	locks.TotalsItem{Held: 1, Waiting: 2, Guests: 3, MatchingHolds: 4, MatchingWaits: 5},
	locks.RankedItem{Subject: sampleSubject, Ranking: locks.Elections, Age: 1},
	locks.ShareItem{Name: "s", Guest: "g", Count: 3, Held: 2, Parts: []int{1, 2}},
	locks.GuestItem{Name: "g", Held: 1, Waiting: 2},
	locks.CycleItem{Age: 1, Length: 2, Links: []locks.Link{{Node: "x", Keeps: "a", Wants: "b"}}},
	locks.SubjectItem{Subject: sampleSubject, Election: true, Holders: 1, Waiters: 2, Oldest: []locks.RequestItem{
		{Mode: algo.Shared, State: locks.Waits, Age: 4, Fence: 5, Guest: "g", Note: "n"},
	}},
	wire.Hearing{Member: wire.Member{Name: "x", Incarnation: 1, Addr: "10.0.0.1:7946"}, Hears: []uint64{2}},
}

func TestTheMessagesOfAnOverviewSurviveEncoding(t *testing.T) {
	messages := []wire.NodeMessage{
		queries.Ask{ID: 1, Question: locks.SummaryQuestion{Prefix: "a\xff"}},
		queries.Ask{ID: 1, Question: locks.DetailQuestion{Subjects: []locks.Subject{sampleSubject}}},
	}
	overview := &locks.Overview{Silent: []string{"z"}, Truncated: true}
	for _, item := range sampleOverviewItems {
		messages = append(messages, queries.Part{ID: 1, Item: item})
		overview.Add("x", item)
	}
	batch, err := DecodeBatch(encodeBatch(batchOf(messages...)))
	require.NoError(t, err)
	require.Equal(t, batchOf(messages...), batch)

	decoded, err := DecodeOverview(EncodeOverview(overview))
	require.NoError(t, err)
	require.Equal(t, overview, decoded)
}

func TestTheLargestOverviewFits(t *testing.T) {
	name, node := strings.Repeat("n", wire.MaxLockName), strings.Repeat("n", wire.MaxNodeName)
	const subjects = int(locks.NumRankings) * locks.MaxRanked
	question := locks.DetailQuestion{Subjects: slices.Repeat([]locks.Subject{{Name: name, Semaphore: true}}, subjects)}
	require.LessOrEqual(t, question.Size(), wire.MaxBatchBytes)

	var o locks.Overview
	request := locks.RequestItem{Mode: algo.Shared, Age: maxAge, Fence: maxCount, Guest: node, Note: strings.Repeat("n", wire.MaxNote)}
	for range subjects * (2*locks.MaxListed + 1) { // Each listed request may be another member's.
		o.Add(node, locks.SubjectItem{Subject: locks.Subject{Name: name}, Oldest: []locks.RequestItem{request}})
	}
	for range locks.MaxShareItems {
		o.Add(node, locks.ShareItem{Name: name, Guest: node, Parts: slices.Repeat([]int{15_000}, locks.MaxPartsShown)})
	}
	for range locks.MaxCycles {
		o.Add(node, locks.CycleItem{Links: slices.Repeat([]locks.Link{{Node: node, Keeps: name, Wants: name}}, locks.MaxCycleLinks)})
	}
	for i := range wire.MaxPeers {
		o.Add(node, locks.GuestItem{Name: node})
		o.Add("", wire.Hearing{Member: wire.Member{Name: fmt.Sprintf("%0128d", i), Addr: "10.0.0.1:7946"}, Hears: make([]uint64, wire.MaxPeers)})
	}
	_, err := DecodeOverview(EncodeOverview(&o))
	require.NoError(t, err)
}

func TestAnInvalidOverviewMessageIsRefused(t *testing.T) {
	for problem, m := range map[string]wire.NodeMessage{
		"too many subjects": queries.Ask{Question: locks.DetailQuestion{Subjects: make([]locks.Subject, 1000)}},
		"unknown ranking":   queries.Part{Item: locks.RankedItem{Ranking: locks.NumRankings}},
		"too many parts":    queries.Part{Item: locks.ShareItem{Parts: make([]int, locks.MaxPartsShown+1)}},
		"too many links":    queries.Part{Item: locks.CycleItem{Links: make([]locks.Link, locks.MaxCycleLinks+1)}},
		"too many requests": queries.Part{Item: locks.SubjectItem{Oldest: make([]locks.RequestItem, 2*locks.MaxListed+1)}},
		"too many peers":    queries.Part{Item: wire.Hearing{Hears: make([]uint64, wire.MaxPeers+1)}},
		"unknown state":     queries.Part{Item: locks.SubjectItem{Oldest: []locks.RequestItem{{State: locks.Waits + 1}}}},
	} {
		_, err := DecodeBatch(encodeBatch(batchOf(m)))
		assert.ErrorContains(t, err, problem)
	}
}
