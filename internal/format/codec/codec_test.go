package codec

import (
	"encoding/hex"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/peerlock/peerlock/internal/testkit/race"
	"github.com/peerlock/peerlock/internal/wire"
)

// A format is one kind of value, and the checks that hold for every kind.
type format[V any] struct {
	name            string
	sample, largest func() V
	encode          func(V) []byte
	decode          func([]byte) (V, error)
	limit           int
}

var (
	controls = format[wire.Control]{"control", sampleControl, largestControl, EncodeControl, DecodeControl, MaxControlSize}
	states   = format[wire.State]{"state", sampleState, largestState, EncodeState, DecodeState, MaxStateSize}
	batches  = format[wire.Batch]{"batch", sampleBatch, largestBatch, encodeBatch, DecodeBatch, MaxBatchSize}
)

func encodeBatch(b wire.Batch) []byte { return AppendBatch(nil, b) }

func TestControlFormat(t *testing.T) { controls.check(t) }
func TestStateFormat(t *testing.T)   { states.check(t) }
func TestBatchFormat(t *testing.T)   { batches.check(t) }

func FuzzControl(f *testing.F) { controls.fuzz(f) }
func FuzzState(f *testing.F)   { states.fuzz(f) }
func FuzzBatch(f *testing.F)   { batches.fuzz(f) }

func (f format[V]) requireDecodes(t *testing.T, want V, data []byte) {
	t.Helper()
	got, err := f.decode(data)
	require.NoError(t, err)
	clear(data) // The value must not refer to it.
	require.Equal(t, want, got)
}

func (f format[V]) check(t *testing.T) {
	t.Run("the recorded bytes", func(t *testing.T) {
		text, err := os.ReadFile("testdata/" + f.name + ".hex")
		require.NoError(t, err)
		golden, err := hex.DecodeString(strings.Join(strings.Fields(string(text)), ""))
		require.NoError(t, err)
		require.Equal(t, hex.EncodeToString(golden), hex.EncodeToString(f.encode(f.sample())))
		f.requireDecodes(t, f.sample(), golden)
	})
	t.Run("the sample sets every field", func(t *testing.T) {
		v := f.sample()
		assertSet(t, f.name, reflect.ValueOf(v))
		f.requireDecodes(t, v, f.encode(v))
	})
	t.Run("the largest value fits", func(t *testing.T) {
		f.requireDecodes(t, f.largest(), f.encode(f.largest()))
	})
	t.Run("unknown fields are skipped, up to the limit", func(t *testing.T) {
		padded := func(size int) []byte {
			data := protowire.AppendFixed32(protowire.AppendTag(f.encode(f.sample()), 98, protowire.Fixed32Type), 1)
			data = protowire.AppendTag(data, 99, protowire.BytesType)
			return protowire.AppendBytes(data, make([]byte, size-len(data)-protowire.SizeVarint(uint64(size))))
		}
		f.requireDecodes(t, f.sample(), padded(f.limit))
		_, err := f.decode(padded(f.limit + 1))
		assert.Error(t, err)
	})
	t.Run("damage", func(t *testing.T) {
		race.SkipLongPureTest(t)
		data := f.encode(f.sample())
		for i := range data {
			f.requireStable(t, data[:i])
			for bit := range 8 {
				damaged := slices.Clone(data)
				damaged[i] ^= 1 << bit
				f.requireStable(t, damaged)
			}
		}
	})
}

// requireStable checks that data is refused whole, or is a value that survives a round trip.
func (f format[V]) requireStable(t *testing.T, data []byte) {
	if v, err := f.decode(data); err != nil {
		require.Zero(t, v)
	} else {
		f.requireDecodes(t, v, f.encode(v))
	}
}

func (f format[V]) fuzz(fuzzer *testing.F) {
	fuzzer.Add(f.encode(f.sample()))
	fuzzer.Add([]byte{})
	fuzzer.Add([]byte("\x3a\xff\xff\xff\xff\x0f"))  // A length with nothing behind it.
	fuzzer.Add([]byte(strings.Repeat("\x7b", 200))) // Groups in groups.
	fuzzer.Fuzz(f.requireStable)
}

// assertSet fails when package wire gains a field that the sample, and so perhaps the codec, lacks.
func assertSet(t *testing.T, path string, v reflect.Value) {
	if m, ok := v.Interface().(wire.Message); ok { // A message has only one of its two parts.
		if v = reflect.ValueOf(m.Node); m.Node == nil {
			v = reflect.ValueOf(m.Message)
		}
	}
	if !assert.False(t, v.IsZero(), path) {
		return
	}
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Slice:
		assertSet(t, path, v.Index(0))
	case reflect.Struct:
		for field, value := range v.Fields() {
			assertSet(t, path+"."+field.Name, value)
		}
	}
}

// refuses checks that each change to the sample is refused, for the reason that is its key.
func (f format[V]) refuses(t *testing.T, changes map[string]func(*V)) {
	for name, change := range changes {
		v := f.sample()
		change(&v)
		_, err := f.decode(f.encode(v))
		reason, _, _ := strings.Cut(name, ": ")
		assert.ErrorContains(t, err, reason, name)
	}
}

func TestValidAddr(t *testing.T) {
	for _, addr := range []string{"10.0.0.1:1", "127.0.0.1:65535", "[fd00::1]:7946"} {
		assert.True(t, ValidAddr(addr), addr)
	}
	for _, addr := range []string{
		"", "10.0.0.1", "10.0.0.1:0", "10.0.0.1:080", "host:1", "0.0.0.0:1", "[::]:1", "224.0.0.1:1",
		"[FD00::1]:1", "[fe80::1%eth0]:1", "[::ffff:10.0.0.1]:1", "10.0.0.1:1\n",
	} {
		assert.False(t, ValidAddr(addr), addr)
	}
}
