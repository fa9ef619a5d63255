package codec

import (
	"encoding/hex"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

// gRPC bounds the sizes of these two.
var (
	asks = format[guests.Ask]{
		sample: sampleAsk,
		encode: func(a guests.Ask) []byte { return marshalled(FromAsk(a)) },
		decode: func(data []byte) (guests.Ask, error) { return unmarshalled(data, new(pb.Ask), ToAsk) },
	}
	news = format[guests.News]{
		sample: sampleNews,
		encode: func(n guests.News) []byte { return marshalled(FromNews(n)) },
		decode: func(data []byte) (guests.News, error) { return unmarshalled(data, new(pb.News), ToNews) },
	}
)

func marshalled(m proto.Message) []byte {
	data, _ := proto.Marshal(m) // No field can fail.
	return data
}

func unmarshalled[M proto.Message, V any](data []byte, m M, read func(M) (V, error)) (v V, err error) {
	if err := proto.Unmarshal(data, m); err != nil {
		return v, err
	}
	return read(m)
}

func sampleAsk() guests.Ask {
	return guests.Ask{
		Hello: &guests.Hello{Session: 1, Name: "g", Resume: true, Holds: []uint64{2}, Command: true},
		Sent:  3, Ping: true, Ends: []uint64{4}, Bye: true,
		Receipts: []uint64{15}, Withdrawals: []guests.Withdrawal{{Name: "w", Caller: 16, Window: 17}},
		Calls: []guests.Call{
			{ID: 5, Within: 2, Made: -6, Spec: locks.Spec{Name: "\xff", Try: true, Window: 7, Elapsed: 8, Caller: 9, Again: true, Note: "why"}},
			{ID: 9, Spec: locks.Spec{Name: "a", Names: []string{"a", "b"}}},
			{ID: 10, Spec: locks.Spec{Name: "r", Shared: true}},
			{ID: 11, Spec: locks.Spec{Name: "s", Limit: 12}},
			{ID: 13, Inspect: true},
		},
	}
}

func sampleNews() guests.News {
	return guests.News{
		Echo: 1, Certain: 2, Lease: time.Second, Clock: 3, View: sampleView(4), Farewell: guests.Moved, Detail: "10.0.0.1:7946",
		Updates: []guests.Update{{
			ID:       5,
			Snapshot: locks.Snapshot{State: locks.Held, Fence: 6, Wanted: true, Awaited: "a", Why: "why", Cycle: []locks.Link{{Node: "n", Keeps: "k", Wants: "w"}}},
			Report: &locks.Report{Alone: true, Cut: true, Silent: []string{"c"}, Entries: []locks.Entry{
				{Node: "b", Guest: "g", Note: "note", Name: "s", Semaphore: true, Mode: algo.Shared, State: locks.Waits, For: 7, Fence: 8},
			}},
		}},
	}
}

func (f format[V]) checkRecorded(t *testing.T, recorded string) {
	data := f.encode(f.sample())
	require.Equal(t, strings.Join(strings.Fields(recorded), ""), hex.EncodeToString(data))
	for i := range data {
		f.requireStable(t, data[:i])
		for bit := range 8 {
			damaged := slices.Clone(data)
			damaged[i] ^= 1 << bit
			f.requireStable(t, damaged)
		}
	}
	f.requireDecodes(t, f.sample(), data)
}

func TestAskFormat(t *testing.T) {
	asks.checkRecorded(t, `
		0a130901000000000000001201671801220102280110031801221f080510022201ff38014a0377687950075808600b69
		09000000000000007001220b08092201612a01612a01622207080a22017230012207080b220173400c2204080d18012a
		010430013a010f420e0a01771110000000000000001811`)
}

func TestNewsFormat(t *testing.T) {
	news.checkRecorded(t, `
		0a3f08051001180620012a016132090a016e12016b1a01773a0377687942220a190a01621201671a046e6f7465220173
		280130013803400748081201631801200110011802208094ebdc032803327e09c10000000000000010041a1b0a016111
		a1000000000000001a0d31302e302e302e313a373934361a1b0a0262ff11b1000000000000001a0c5b666430303a3a32
		5d3a383020012880a8d6b9073080bcc1960b38808080808080808010408080808080808080204a15080b100c18022201
		612204676f6e652a04676f6e653802420d31302e302e302e313a37393436`)
	report := sampleNews().Updates[0].Report
	report.Denial = "the guest fills this in, from Why"
	assertSet(t, "report", reflect.ValueOf(report))
}

func FuzzAsk(f *testing.F)  { asks.fuzz(f) }
func FuzzNews(f *testing.F) { news.fuzz(f) }

func TestBadAsksAreRefused(t *testing.T) {
	asks.refuses(t, map[string]func(*guests.Ask){
		"too many calls":       func(a *guests.Ask) { a.Calls = slices.Repeat(a.Calls[:1], guests.MaxItems+1) },
		"too many calls: ends": func(a *guests.Ask) { a.Ends = make([]uint64, guests.MaxItems+1) },
		"too many bytes": func(a *guests.Ask) {
			a.Calls[1].Names = slices.Repeat([]string{strings.Repeat("x", wire.MaxLockName)}, guests.MaxBytes/wire.MaxLockName)
		},
		"counter is out of range":  func(a *guests.Ask) { a.Calls[0].ID = 1 << 63 }, // A will could not carry it.
		"no one kind":              func(a *guests.Ask) { a.Calls[0].Shared = true },
		"no one kind: no id":       func(a *guests.Ask) { a.Calls[0].ID = 0 },
		"no one kind: a window":    func(a *guests.Ask) { a.Calls[2].Window = 1 },
		"too large: limit":         func(a *guests.Ask) { a.Calls[3].Limit = locks.MaxLimit + 1 },
		"too large: note":          func(a *guests.Ask) { a.Calls[0].Note = strings.Repeat("x", wire.MaxNote+1) },
		"too large: window":        func(a *guests.Ask) { a.Calls[0].Window = wire.MaxWindow + 1 },
		"empty or too long":        func(a *guests.Ask) { a.Calls[1].Names[1] = "" },
		"empty or too long: long":  func(a *guests.Ask) { a.Calls[2].Name = strings.Repeat("x", wire.MaxLockName+1) },
		"out of range":             func(a *guests.Ask) { a.Sent = -1 },
		"out of range: made":       func(a *guests.Ask) { a.Calls[0].Made = -wire.Never },
		"out of range: made least": func(a *guests.Ask) { a.Calls[0].Made = -1 << 63 },
	})
}

func TestBadNewsIsRefused(t *testing.T) {
	news.refuses(t, map[string]func(*guests.News){
		"longer than the lease": func(n *guests.News) { n.Certain = n.Lease + 1 },
		"lease is out of range": func(n *guests.News) { n.Lease = 0 },
		"address":               func(n *guests.News) { n.Detail = "somewhere" },
		"unknown state":         func(n *guests.News) { n.Updates[0].State = locks.Denied + 1 },
		"no fence":              func(n *guests.News) { n.Updates[0].Fence = 0 },
		"unknown stance":        func(n *guests.News) { n.Updates[0].Report.Entries[0].State++ },
	})
}

// The first on a line is the largest, though it has no call with a window.
func TestTheLargestAskFitsInAMessage(t *testing.T) {
	const most = 1<<64 - 1
	a := guests.Ask{
		Hello: &guests.Hello{Session: most, Name: longName(0), Holds: slices.Repeat([]uint64{1 << 34}, guests.MaxWeight)},
		Ends:  slices.Repeat([]uint64{1 << 34}, guests.MaxItems),
	}
	for range guests.MaxItems {
		a.Calls = append(a.Calls, guests.Call{ID: 1 << 34, Within: 1 << 34, Spec: locks.Spec{
			Name: strings.Repeat("x", guests.MaxBytes/guests.MaxItems), Limit: locks.MaxLimit,
		}})
	}
	assert.LessOrEqual(t, len(asks.encode(a)), MaxBatchSize)
}
