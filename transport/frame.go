package transport

import (
	"bytes"
	"slices"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// A frame is a protobuf message that package codec has encoded, or will decode. Each stream reuses one.
type frame struct{ data []byte }

// frameCodec lets frames through gRPC as they are, and leaves other messages to protobuf.
type frameCodec struct{ encoding.CodecV2 }

func newFrameCodec() frameCodec { return frameCodec{encoding.GetCodecV2(proto.Name)} }

func (c frameCodec) Marshal(v any) (mem.BufferSlice, error) {
	if f, ok := v.(*frame); ok {
		return mem.BufferSlice{mem.SliceBuffer(bytes.Clone(f.data))}, nil // gRPC writes it later.
	}
	return c.CodecV2.Marshal(v)
}

func (c frameCodec) Unmarshal(data mem.BufferSlice, v any) error {
	if f, ok := v.(*frame); ok {
		f.data = slices.Grow(f.data[:0], data.Len())[:data.Len()]
		data.CopyTo(f.data)
		return nil
	}
	return c.CodecV2.Unmarshal(data, v)
}
