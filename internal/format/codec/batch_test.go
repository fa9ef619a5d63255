package codec

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

func generated(b wire.Batch) *pb.Batch {
	out := &pb.Batch{Cluster: b.View.Cluster, Epoch: b.View.Epoch, From: uint32(b.From), To: uint32(b.To), First: b.First, Ack: b.Ack}
	for _, m := range b.Messages {
		if m.Node != nil {
			out.Messages = append(out.Messages, &pb.Message{Node: fromNodeMessage(m.Node)})
			continue
		}
		out.Messages = append(out.Messages, &pb.Message{
			Kind: uint32(m.Kind), Mode: uint32(m.Mode), Try: m.Try, Name: []byte(m.Name),
			StampTime: m.Stamp.Time, StampNode: uint32(m.Stamp.Node), Set: uint64(m.Set), Time: m.Time,
		})
	}
	return out
}

// What the hand-written decoder accepts, the generated code reads and writes alike.
func FuzzBatchAgainstGeneratedCode(f *testing.F) {
	f.Add(marshal(generated(sampleBatch())))
	f.Add(append(encodeBatch(sampleBatch()), encodeBatch(sampleBatch())...))
	f.Add(append(encodeBatch(sampleBatch()), "\x12\x01x\x38\x01"...)) // Known fields of the wrong type.
	f.Fuzz(func(t *testing.T, data []byte) {
		b, err := DecodeBatch(data)
		if err != nil {
			return
		}
		var theirs pb.Batch
		require.NoError(t, unmarshal(data, MaxBatchSize, &theirs))
		require.True(t, proto.Equal(&theirs, generated(b)))
		require.Equal(t, marshal(&theirs), encodeBatch(b))
	})
}

func TestBatchesAreEncodedAsByGeneratedCode(t *testing.T) {
	for _, b := range []wire.Batch{sampleBatch(), largestBatch(), batchOf(sampleNodeMessages()...)} {
		assert.Equal(t, marshal(generated(b)), encodeBatch(b))
	}
}

func TestBatchAllocations(t *testing.T) {
	b := sampleBatch()
	data := encodeBatch(b)
	assert.Zero(t, testing.AllocsPerRun(10, func() { data = AppendBatch(data[:0], b) }))
	assert.EqualValues(t, 2, testing.AllocsPerRun(10, func() { b, _ = DecodeBatch(data) }), "the messages, and the one name")
}
