package codec

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/history"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/core/windows"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

func batchOf(messages ...wire.NodeMessage) wire.Batch {
	b := sampleBatch()
	b.Messages = convert(messages, func(m wire.NodeMessage) wire.Message { return wire.Message{Node: m} })
	return b
}

// sampleNodeMessages returns a message of each type, with every field set.
func sampleNodeMessages() []wire.NodeMessage {
	return []wire.NodeMessage{
		queries.Ask{ID: 1, Question: locks.ListQuestion{Name: "a\xff", Prefix: "b"}},
		queries.Ask{ID: 1, Question: locks.ObstacleQuestion{Name: "a", Semaphore: true}},
		queries.Part{ID: 1, Item: locks.ObstacleItem{
			Oldest: locks.RequestItem{Key: "a", Mode: algo.Shared, State: locks.Reserves, Age: 4, Fence: 5, Guest: "g", Note: "n"}, Count: 6,
		}},
		queries.Ask{ID: 1, Question: locks.WaitsQuestion{UpTo: 2}},
		queries.Ask{ID: 1, Question: locks.Target{Name: "a", Fences: []int64{2, 3}, Guest: "g"}},
		queries.Subscribe{ID: 1, Key: "a", Known: 2},
		queries.Unsubscribe{ID: 1, Key: "a"},
		queries.Part{ID: 1, Item: locks.RequestItem{Key: "a", Mode: algo.Shared, State: locks.Waits, Age: 4, Fence: 5, Guest: "g", Note: "n"}},
		queries.Part{ID: 1, Item: locks.WaitItem{Ticket: 3, Key: "a", Mode: algo.Exclusive, Limit: 4, Nested: true, Guest: "g"}},
		queries.Part{ID: 1, Item: locks.KeptItem{Key: "a", Mode: algo.Shared}},
		queries.Part{ID: 1, Item: locks.EvictedItem{Holds: 2}},
		queries.End{ID: 1, Truncated: true, Version: 3, Parties: algo.Parties{Named: 1 << 63, Basis: algo.Custody}},
		windows.Copy{Name: "a", Caller: 1, Fence: 2, Flags: windows.AllFlags, Length: 3, Age: 4, PriorAge: 5},
		windows.SetOwner{Node: "x", Guest: "g", Note: "n"},
		windows.Summary{Digests: [windows.Buckets]uint64{1, 63: 2}, Before: windows.PreviousView{Size: 3, Ready: true}},
		windows.Complete{Forgotten: 1},
		windows.Flush{}, windows.Stored{}, windows.Leaving{},
		locks.HolderProbe{Key: "a", Ticket: 1, Shared: true},
		locks.HolderFound{Key: "a", Ticket: 1, Shared: true},
		locks.SlotsRequest{Name: "a", ID: 1},
		locks.SlotsHeld{Name: "a", ID: 1, Slots: locks.SlotSet{2, 15: 3}},
		locks.SlotWait{Name: "a", Stamp: 1, Slots: locks.SlotSet{2}},
		locks.SuccessorRequest{}, locks.SuccessorOffer{Capacity: 1},
		locks.HandoffStart{Session: 1, Guest: "g", LeaseLeft: 2},
		locks.HandoffEntry{ID: 1, Key: "a", Mode: algo.Exclusive, Fence: 3, Age: 4, Note: "n", Caller: 5, Within: 6, Purpose: wire.ForLead},
		locks.HandoffKey{Key: "a"},
		locks.HandoffEnd{},
		sampleRecord(), queries.Part{ID: 1, Item: sampleRecord()}, queries.Part{ID: 1, Item: history.Coverage{Began: 2, Thinned: 1, Complete: true}},
		queries.Ask{ID: 1, Question: history.UnsentQuestion{Prefix: "a"}}, queries.Ask{ID: 1, Question: history.PageQuestion{Before: 2}},
		locks.HandoffAck{Count: 1},
	}
}

func sampleRecord() history.Record {
	return history.Record{
		Key: history.Key{Type: history.Wait, Name: "a\xff", Node: "g", ID: 1}, Host: "x", Note: "n", Behind: "y", Purpose: wire.ForOnce,
		Owner: 2, Moves: 3, Stage: history.Confirmed, Reason: wire.Dropped, Failure: history.Denied, Age: 4, Waited: 5, Held: 6,
	}
}

// largestNodeBatch fills a batch with the message that has the most bytes besides those that its Size counts.
func largestNodeBatch() wire.Batch {
	text := strings.Repeat("n", wire.MaxBatchBytes/wire.MaxBatchMessages/2)
	entry := locks.HandoffEntry{
		ID: math.MaxUint64, Key: text, Mode: algo.Exclusive, Fence: -1, Age: maxAge, Note: text, Caller: 1, Within: math.MaxUint64,
	}
	return batchOf(slices.Repeat([]wire.NodeMessage{entry}, wire.MaxBatchMessages)...)
}

var nodeBatches = format[wire.Batch]{
	"node_batch", func() wire.Batch { return batchOf(sampleNodeMessages()...) }, largestNodeBatch, encodeBatch, DecodeBatch, MaxBatchSize,
}

func TestNodeBatchFormat(t *testing.T) { nodeBatches.check(t) }

func FuzzNodeBatch(f *testing.F) { nodeBatches.fuzz(f) }

func TestEveryNodeMessageHasAFullSample(t *testing.T) {
	types := map[reflect.Type]bool{}
	for _, m := range sampleNodeMessages() {
		types[reflect.TypeOf(m)] = true
		for field, value := range reflect.ValueOf(m).Fields() {
			if value.Kind() == reflect.Interface {
				value = value.Elem()
			}
			assertSet(t, fmt.Sprintf("%T.%s", m, field.Name), value)
		}
	}
	require.Len(t, types, (&pb.NodeMessage{}).ProtoReflect().Descriptor().Fields().Len())
}

func TestAnInvalidNodeMessageIsRefused(t *testing.T) {
	long := strings.Repeat("n", wire.MaxWireName+1)
	for problem, m := range map[string]wire.NodeMessage{
		"lock name is too long":   queries.Subscribe{Key: long},
		"note is too long":        windows.SetOwner{Note: long},
		"node's name is too long": locks.HandoffStart{Guest: long},
		"too many fences":         queries.Ask{Question: locks.Target{Fences: make([]int64, locks.MaxFences+1)}},
		"unknown mode":            locks.HandoffEntry{Key: "a"},
		"unknown state":           queries.Part{Item: locks.RequestItem{Mode: algo.Shared, State: locks.Waits + 1}},
		"limit is too large":      queries.Part{Item: locks.WaitItem{Mode: algo.Shared, Limit: locks.MaxLimit + 1}},
		"count of obstacles":      queries.Part{Item: locks.ObstacleItem{Oldest: locks.RequestItem{Mode: algo.Shared}}},
		"unknown basis":           queries.End{Parties: algo.Parties{Basis: algo.Custody + 1}},
		"no caller":               windows.Copy{},
		"unknown flags":           windows.Copy{Caller: 1, Flags: windows.AllFlags + 1},
		"length is out of range":  windows.Copy{Caller: 1, Length: wire.MaxWindow + 1},
		"view is too large":       windows.Summary{Before: windows.PreviousView{Size: algo.MaxMembers + 1}},
		"counter is out of range": locks.HandoffAck{Count: -1},
	} {
		_, err := DecodeBatch(encodeBatch(batchOf(m)))
		assert.ErrorContains(t, err, problem)
	}
	for problem, m := range map[string]*pb.Message{
		"node message is of no known type": {Node: &pb.NodeMessage{}},
		"question is of no known type":     {Node: &pb.NodeMessage{Body: &pb.NodeMessage_Ask_{}}},
		"item is of no known type":         {Node: &pb.NodeMessage{Body: &pb.NodeMessage_Part_{}}},
		"fields of the algorithm":          {Kind: 1, Node: fromNodeMessage(windows.Flush{})},
	} {
		_, err := DecodeBatch(marshal(&pb.Batch{Cluster: 1, Epoch: 1, Messages: []*pb.Message{m}}))
		assert.ErrorContains(t, err, problem)
	}
}

func TestAgesAreClamped(t *testing.T) {
	b, err := DecodeBatch(encodeBatch(batchOf(windows.Copy{Caller: 1, Age: -1, PriorAge: wire.Never})))
	require.NoError(t, err)
	require.Equal(t, batchOf(windows.Copy{Caller: 1, PriorAge: maxAge}), b)
}
