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
	"github.com/peerlock/peerlock/internal/core/history"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

// These have no limit of their own, because gRPC bounds their sizes.
var (
	guestRequests = format[guests.Request]{
		sample: sampleGuestRequest,
		encode: func(req guests.Request) []byte { return marshal(FromGuestRequest(req)) },
		decode: func(data []byte) (guests.Request, error) {
			return unmarshalled(data, new(pb.GuestRequest), ToGuestRequest)
		},
	}
	hostResponses = hostMessages(sampleHostResponse)
	hostCloses    = hostMessages(func() guests.HostMessage { return &guests.Close{Reason: guests.HandedOff, Successor: "10.0.0.1:7946"} })
)

func hostMessages(sample func() guests.HostMessage) format[guests.HostMessage] {
	return format[guests.HostMessage]{
		sample: sample,
		encode: func(msg guests.HostMessage) []byte { return marshal(FromHostMessage(msg)) },
		decode: func(data []byte) (guests.HostMessage, error) {
			return unmarshalled(data, new(pb.HostMessage), ToHostMessage)
		},
	}
}

func unmarshalled[M proto.Message, V any](data []byte, m M, read func(M) (V, error)) (v V, err error) {
	if err := proto.Unmarshal(data, m); err != nil {
		return v, err
	}
	return read(m)
}

func sampleGuestRequest() guests.Request {
	return guests.Request{
		Hello: &guests.Hello{Session: 1, Name: "g", Resume: true, Host: "10.0.0.1:7946", Holds: []uint64{2}, Command: true},
		Sent:  3, Ping: true, Releases: []uint64{4}, Bye: true, Standby: &guests.Standby{Host: "a"}, Prepared: "b",
		Receipts: []uint64{15}, Withdrawals: []guests.Withdrawal{{Name: "w", Caller: 16, Window: 17}},
		Losses: []history.Record{sampleRecord()},
		Calls: []guests.Call{
			{ID: 5, Op: guests.Acquire{Outer: 2, Earliest: -6, Spec: locks.Spec{Name: "\xff", Try: true, Window: 7, Elapsed: 8, Caller: 9, Again: true, Note: "why", Purpose: wire.ForOnce}}},
			{ID: 9, Op: guests.Acquire{Spec: locks.Spec{Name: "a", Names: []string{"a", "b"}}}},
			{ID: 10, Op: guests.Acquire{Spec: locks.Spec{Name: "r", Shared: true}}},
			{ID: 11, Op: guests.Acquire{Spec: locks.Spec{Name: "s", Limit: 12}}},
			{ID: 13, Op: guests.Inspect{Name: "i", Scope: locks.SemaphoreObstacles}},
			{ID: 14, Op: guests.Watch{Name: "l"}},
			{ID: 18, Op: guests.History{Filter: history.Filter{Prefix: "p", Within: 19}}},
		},
	}
}

func sampleHostResponse() guests.HostMessage {
	return &guests.Response{
		CanLose: 1, Echo: 1, GuestLease: 2, Problem: "why", Lease: time.Second, Clock: 3, View: sampleView(4), Host: "10.0.0.1:7946", Successor: "10.0.0.2:7946",
		Updates: []guests.Update{{ID: 5, Snapshot: locks.Snapshot{
			Reason: wire.Paused, Behind: "b",
			State: locks.Held, Fence: 6, Wanted: true, Awaited: "a", Why: "why", Cycle: []locks.Link{{Node: "n", Keeps: "k", Wants: "w"}},
		}}},
		Answer: &guests.Answer{ID: 9, Report: &locks.Report{Alone: true, Cut: true, Others: 2, Silent: []string{"c"}, Entries: []locks.Entry{
			{Node: "b", Guest: "g", Note: "note", Name: "s", Semaphore: true, Mode: algo.Shared, State: locks.Waits, For: 7, Fence: 8},
		}, History: &history.Result{Coverage: history.Coverage{Began: 2, Thinned: 1, Complete: true}, Records: []history.Record{sampleRecord()}}}},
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

func TestGuestRequestFormat(t *testing.T) {
	guestRequests.checkRecorded(t, `
		0a2209010000000000000012016718012201022801320d31302e302e302e313a373934361003180122230805121f0a01
		ff200130023a0377687940074808500b59090000000000000060017804220d080912090a01611201611201622209080a
		12050a017218012209080b12050a0173280c2209080d1a050a016910022207080e22030a016c220a0812a201050a0170
		10132a010430013a010f420e0a017711100000000000000018114a030a0161520162a2012e0801120261ff1a01672001
		2a017832016e3a01794004490200000000000000500358036007680570047805800106`)
}

func TestHostResponseFormat(t *testing.T) {
	hostResponses.checkRecorded(t, `
		0ab9020a2208051001180620012a016132090a016e12016b1a01773a03776879a00101aa0101621261080912190a0162
		1201671a046e6f7465220173280130013803400748081a0163200128013002a201380a06080210011801122e08011202
		61ff1a016720012a017832016e3a01794004490200000000000000500358036007680570047805800106180120022a03
		776879308094ebdc033803427e09c10000000000000010041a1b0a016111a1000000000000001a0d31302e302e302e31
		3a373934361a1b0a0262ff11b1000000000000001a0c5b666430303a3a325d3a383020012880a8d6b9073080bcc1960b
		38808080808080808010408080808080808080204a15080b100c18022201612204676f6e652a04676f6e654a0d31302e
		302e302e313a37393436520d31302e302e302e323a37393436a00101`)
	report := sampleHostResponse().(*guests.Response).Answer.Report
	report.Denial = "the guest fills this in, from an update"
	assertSet(t, "report", reflect.ValueOf(report))
}

func TestHostCloseFormat(t *testing.T) {
	hostCloses.checkRecorded(t, `12110806120d31302e302e302e313a37393436`)
}

func TestStandingByFormat(t *testing.T) {
	hostMessages(func() guests.HostMessage { return &guests.StandingBy{} }).checkRecorded(t, `1801`)
}

var (
	guestPings   = format[guests.Ping]{sample: func() guests.Ping { return guests.Ping{Session: 1, Sent: 2} }, encode: EncodePing, decode: DecodePing}
	hostRenewals = format[guests.Renewal]{
		sample: func() guests.Renewal { return guests.Renewal{Session: 1, Echo: 2, GuestLease: 3, Ended: []uint64{4}} },
		encode: EncodeRenewal, decode: DecodeRenewal,
	}
)

func TestGuestDatagramFormats(t *testing.T) {
	guestPings.checkRecorded(t, `0901000000000000001002`)
	hostRenewals.checkRecorded(t, `09010000000000000010021803220104`)
	largest := guests.Renewal{Session: 1, Echo: wire.Never / 8, GuestLease: wire.MaxLease, Ended: slices.Repeat([]uint64{1 << 63}, guests.MaxEnded)}
	hostRenewals.requireDecodes(t, largest, EncodeRenewal(largest))
	hostRenewals.refuses(t, map[string]func(*guests.Renewal){
		"out of range":         func(r *guests.Renewal) { r.Echo = -1 },
		"is too long":          func(r *guests.Renewal) { r.GuestLease = wire.MaxLease + 1 },
		"too many ended holds": func(r *guests.Renewal) { r.Ended = make([]uint64, guests.MaxEnded+1) },
	})
}

func FuzzGuestRequest(f *testing.F) { guestRequests.fuzz(f) }

func FuzzHostMessage(f *testing.F) {
	f.Add(hostCloses.encode(hostCloses.sample()))
	hostResponses.fuzz(f)
}

func TestBadGuestRequestsAreRefused(t *testing.T) {
	type request = guests.Request
	acquire := func(i int, change func(*guests.Acquire)) func(*request) {
		return func(r *request) {
			op := r.Calls[i].Op.(guests.Acquire)
			change(&op)
			r.Calls[i].Op = op
		}
	}
	longest := strings.Repeat("x", wire.MaxLockName)
	guestRequests.refuses(t, map[string]func(*request){
		"too many calls":           func(r *request) { r.Calls = slices.Repeat(r.Calls[:1], guests.MaxItems+1) },
		"too many calls: releases": func(r *request) { r.Releases = make([]uint64, guests.MaxItems+1) },
		"too many withdrawals":     func(r *request) { r.Withdrawals = slices.Repeat(r.Withdrawals, guests.MaxWithdrawals+1) },
		"counter is out of range":  func(r *request) { r.Calls[0].ID = 1 << 63 }, // A handoff could not carry it.
		"too many losses":          func(r *request) { r.Losses = slices.Repeat(r.Losses, guests.MaxLosses+1) },
		"unknown purpose":          func(r *request) { r.Losses[0].Purpose = wire.ForOnce + 1 },
		"unknown reason":           func(r *request) { r.Losses[0].Reason = wire.NumLossReasons },
		"no id":                    func(r *request) { r.Calls[0].ID = 0 },
		"no operation":             func(r *request) { r.Calls[0].Op = nil },
		"too long: inspect":        func(r *request) { r.Calls[4].Op = guests.Inspect{Name: longest + "x"} },
		"empty or too long: watch": func(r *request) { r.Calls[5].Op = guests.Watch{} },
		"out of range":             func(r *request) { r.Sent = -1 },

		"too many bytes":          acquire(1, func(a *guests.Acquire) { a.Names = slices.Repeat([]string{longest}, guests.MaxBytes/len(longest)) }),
		"several kinds":           acquire(0, func(a *guests.Acquire) { a.Shared = true }),
		"several kinds: a window": acquire(2, func(a *guests.Acquire) { a.Window = 1 }),
		"too large: limit":        acquire(3, func(a *guests.Acquire) { a.Limit = locks.MaxLimit + 1 }),
		"too large: note":         acquire(0, func(a *guests.Acquire) { a.Note = strings.Repeat("x", wire.MaxNote+1) }),
		"too large: window":       acquire(0, func(a *guests.Acquire) { a.Window = wire.MaxWindow + 1 }),
		"empty or too long":       acquire(1, func(a *guests.Acquire) { a.Names[1] = "" }),
		"empty or too long: long": acquire(2, func(a *guests.Acquire) { a.Name = longest + "x" }),
		"out of range: earliest":  acquire(0, func(a *guests.Acquire) { a.Earliest = -wire.Never }),
		"out of range: least":     acquire(0, func(a *guests.Acquire) { a.Earliest = -1 << 63 }),
	})
}

func TestBadHostMessagesAreRefused(t *testing.T) {
	type message = guests.HostMessage
	response := func(change func(*guests.Response)) func(*message) {
		return func(m *message) { change((*m).(*guests.Response)) }
	}
	hostResponses.refuses(t, map[string]func(*message){
		"of no kind":           func(m *message) { *m = nil },
		"unknown close reason": func(m *message) { *m = &guests.Close{Reason: guests.NumCloseReasons} },
		"address: successor":   func(m *message) { *m = &guests.Close{Reason: guests.HandedOff, Successor: "somewhere"} },

		"address: host":             response(func(r *guests.Response) { r.Host = "somewhere" }),
		"longer than the lease":     response(func(r *guests.Response) { r.GuestLease = r.Lease + 1 }),
		"lease is out of range":     response(func(r *guests.Response) { r.Lease = 0 }),
		"unknown state of a call":   response(func(r *guests.Response) { r.Updates[0].State = locks.Denied + 1 }),
		"no fence":                  response(func(r *guests.Response) { r.Updates[0].Fence = 0 }),
		"unknown state of an entry": response(func(r *guests.Response) { r.Answer.Report.Entries[0].State++ }),
	})
}

func TestAMessageOfSeveralKindsIsRefused(t *testing.T) {
	req := FromGuestRequest(sampleGuestRequest())
	req.Calls[0].Inspect = &pb.InspectOp{}
	_, err := ToGuestRequest(req)
	assert.ErrorContains(t, err, "several")

	msg := FromHostMessage(sampleHostResponse())
	msg.Close = &pb.HostClose{}
	_, err = ToHostMessage(msg)
	assert.ErrorContains(t, err, "several")
}

// The first request on a connection is the largest, although it has no call with a window.
func TestTheLargestGuestRequestFitsInAMessage(t *testing.T) {
	const id = 1 << 34
	req := guests.Request{
		Hello:    &guests.Hello{Session: 1<<64 - 1, Name: longName(0), Holds: slices.Repeat([]uint64{id}, guests.MaxWeight)},
		Releases: slices.Repeat([]uint64{id}, guests.MaxItems),
	}
	spec := locks.Spec{Name: strings.Repeat("x", guests.MaxBytes/guests.MaxItems), Limit: locks.MaxLimit}
	req.Calls = slices.Repeat([]guests.Call{{ID: id, Op: guests.Acquire{Spec: spec, Outer: id}}}, guests.MaxItems)
	assert.LessOrEqual(t, len(guestRequests.encode(req)), MaxBatchSize)
}
