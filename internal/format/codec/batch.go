package codec

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// Batches are on the path of every grant, so they skip the generated structs and their allocations.
// Only a node message inside a batch uses them. The tests hold this file to the generated code. These are the tags of pb.Batch and pb.Message.
const (
	tagCluster  = 1<<3 | uint64(protowire.Fixed64Type)
	tagEpoch    = 2 << 3
	tagFrom     = 3 << 3
	tagTo       = 4 << 3
	tagFirst    = 5 << 3
	tagAck      = 6 << 3
	tagMessages = 7<<3 | uint64(protowire.BytesType)

	tagKind      = 1 << 3
	tagMode      = 2 << 3
	tagTry       = 3 << 3
	tagName      = 4<<3 | uint64(protowire.BytesType)
	tagStampTime = 5 << 3
	tagStampNode = 6 << 3
	tagSet       = 7 << 3
	tagTime      = 8 << 3
	tagNode      = 9<<3 | uint64(protowire.BytesType)
	tagReleaser  = 15 << 3
)

// AppendBatch appends b to data as a pb.Batch.
func AppendBatch(data []byte, b wire.Batch) []byte {
	data = protowire.AppendFixed64(append(data, byte(tagCluster)), b.View.Cluster)
	data = appendNumber(data, tagEpoch, b.View.Epoch)
	data = appendNumber(data, tagFrom, uint64(b.From))
	data = appendNumber(data, tagTo, uint64(b.To))
	data = appendNumber(data, tagFirst, b.First)
	data = appendNumber(data, tagAck, b.Ack)
	var scratch [wire.MaxWireName + 64]byte
	for i := range b.Messages {
		data = protowire.AppendBytes(append(data, byte(tagMessages)), appendMessage(scratch[:0], &b.Messages[i]))
	}
	return data
}

func appendMessage(data []byte, m *wire.Message) []byte {
	if m.Node != nil {
		return protowire.AppendBytes(append(data, byte(tagNode)), marshal(fromNodeMessage(m.Node)))
	}
	data = appendNumber(data, tagKind, uint64(m.Kind))
	data = appendNumber(data, tagMode, uint64(m.Mode))
	data = appendNumber(data, tagTry, protowire.EncodeBool(m.Try))
	if m.Name != "" {
		data = protowire.AppendString(append(data, byte(tagName)), m.Name)
	}
	data = appendNumber(data, tagStampTime, m.Stamp.Time)
	data = appendNumber(data, tagStampNode, uint64(m.Stamp.Node))
	data = appendNumber(data, tagSet, uint64(m.Set))
	data = appendNumber(data, tagTime, m.Time)
	return appendNumber(data, tagReleaser, uint64(m.Releaser))
}

func appendNumber(data []byte, tag byte, n uint64) []byte {
	if n == 0 {
		return data
	}
	return protowire.AppendVarint(append(data, tag), n)
}

// DecodeBatch reads a pb.Batch. It allocates once for the algorithm's messages and once for each of their names.
// Indices are below algo.MaxMembers; only the receiver knows whether its view is that large.
func DecodeBatch(data []byte) (wire.Batch, error) {
	var c checker
	var b wire.Batch
	c.require(len(data) <= MaxBatchSize, "a batch is too large")
	count := 0
	for f := (fields{rest: data}); f.next(&c); {
		switch f.tag {
		case tagCluster:
			b.View.Cluster = f.number
		case tagEpoch:
			b.View.Epoch = c.count(f.number)
		case tagFrom:
			b.From = c.index(f.number)
		case tagTo:
			b.To = c.index(f.number)
		case tagFirst:
			b.First = c.count(f.number)
		case tagAck:
			b.Ack = c.count(f.number)
		case tagMessages:
			count++
		}
	}
	c.require(b.View.Cluster != 0 && b.View.Epoch != 0, "a batch names no view")
	c.require(count <= wire.MaxBatchMessages, "a batch has too many messages")
	if count > 0 && c.err == nil {
		b.Messages = c.messages(data, count)
	}
	if c.err != nil {
		return wire.Batch{}, c.err
	}
	return b, nil
}

func (c *checker) messages(batch []byte, count int) []wire.Message {
	messages := make([]wire.Message, 0, count)
	size := 0
	for f := (fields{rest: batch}); f.next(c); {
		if f.tag == tagMessages {
			m := c.message(f.bytes)
			size += m.Size()
			messages = append(messages, m)
		}
	}
	c.require(size <= wire.MaxBatchBytes, "the names in a batch are too long")
	return messages
}

func (c *checker) message(data []byte) (m wire.Message) {
	for f := (fields{rest: data}); f.next(c); {
		switch f.tag {
		case tagKind:
			c.require(f.number <= math.MaxUint8, "a lock message's kind is out of range")
			m.Kind = algo.Kind(f.number)
		case tagMode:
			c.require(f.number <= uint64(algo.Exclusive), "unknown mode")
			m.Mode = algo.Mode(f.number)
		case tagTry:
			m.Try = f.number != 0
		case tagReleaser:
			m.Releaser = algo.Set(f.number)
		case tagName:
			c.require(len(f.bytes) <= wire.MaxWireName, "a lock name is too long")
			m.Name = string(f.bytes)
		case tagStampTime:
			m.Stamp.Time = c.count(f.number)
		case tagStampNode:
			m.Stamp.Node = c.index(f.number)
		case tagSet:
			m.Set = algo.Set(f.number)
		case tagTime:
			m.Time = c.count(f.number)
		case tagNode:
			c.require(m.Node == nil, "a lock message has two node messages")
			m.Node = c.decodeNodeMessage(f.bytes)
		}
	}
	if m.Node == nil {
		c.require(m.Kind != 0, "a lock message has no kind")
	} else {
		c.require(m.Message == algo.Message{} && m.Releaser == 0, "a node message has fields of the algorithm")
	}
	return m
}

func (c *checker) index(n uint64) int {
	c.require(n < algo.MaxMembers, "a member's index is out of range")
	return int(n)
}

// fields walks through one protobuf message.
type fields struct {
	rest   []byte
	tag    uint64
	number uint64
	bytes  []byte
}

// next moves to the next field, and reports false at the end or once c has failed.
func (f *fields) next(c *checker) bool {
	if len(f.rest) == 0 || c.err != nil {
		return false
	}
	field, kind, n := protowire.ConsumeTag(f.rest)
	if n >= 0 {
		f.tag, f.rest = protowire.EncodeTag(field, kind), f.rest[n:]
		switch kind {
		case protowire.VarintType:
			f.number, n = protowire.ConsumeVarint(f.rest)
		case protowire.Fixed64Type:
			f.number, n = protowire.ConsumeFixed64(f.rest)
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(f.rest)
		default:
			n = protowire.ConsumeFieldValue(field, kind, f.rest)
		}
	}
	if n < 0 || !field.IsValid() {
		c.require(false, "not protobuf")
		return false
	}
	f.rest = f.rest[n:]
	return true
}
