package transport

import (
	"bytes"
	"fmt"
	"slices"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// buffers replaces gRPC's default pool, which the program may have changed.
var buffers = mem.NewTieredBufferPool(256, 4<<10, 16<<10, 32<<10, flowWindow)

// A frame is a protobuf message that package codec has encoded, or will decode. Each stream reuses one.
type frame struct{ data []byte }

// frameCodec passes frames through gRPC unchanged, and encodes other messages with protobuf. It does not use gRPC's
// registry, where the program may have installed a codec of its own.
type frameCodec struct{}

func (frameCodec) Name() string { return "proto" }

func (frameCodec) Marshal(v any) (mem.BufferSlice, error) {
	switch m := v.(type) {
	case *frame:
		return mem.BufferSlice{mem.SliceBuffer(bytes.Clone(m.data))}, nil // gRPC writes it later.
	case proto.Message:
		data, err := proto.Marshal(m)
		return mem.BufferSlice{mem.SliceBuffer(data)}, err
	default:
		return nil, fmt.Errorf("%T is not a protobuf message", v)
	}
}

func (frameCodec) Unmarshal(data mem.BufferSlice, v any) error {
	switch m := v.(type) {
	case *frame:
		m.data = slices.Grow(m.data[:0], data.Len())[:data.Len()]
		data.CopyTo(m.data)
		return nil
	case proto.Message:
		return proto.Unmarshal(data.Materialize(), m)
	default:
		return fmt.Errorf("%T is not a protobuf message", v)
	}
}
