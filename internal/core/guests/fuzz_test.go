package guests_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

func encoded(m proto.Message) []byte {
	data, _ := proto.Marshal(m) // No field can fail.
	return data
}

var lockKinds = []locks.Spec{
	{Name: "a"}, {Name: "a", Shared: true}, {Name: "a", Names: []string{"a", "b"}}, {Name: "s", Limit: 2},
	{Name: "t", Try: true, Window: lease, Caller: 1},
}

// FuzzHost gives a host any two messages that the codec lets through, from a guest that has calls of every kind.
func FuzzHost(f *testing.F) {
	opening := guests.Request{
		Hello: &guests.Hello{Session: 9, Name: "g", Holds: []uint64{6}},
		Calls: []guests.Call{{ID: 7, Op: guests.Inspect{}}, {ID: 8, Op: guests.Watch{Name: "a"}}},
	}
	for i, spec := range lockKinds {
		opening.Calls = append(opening.Calls, acquireCall(uint64(i+1), spec)...)
	}
	for outer := range uint64(10) {
		for _, spec := range lockKinds {
			nested := guests.Request{Calls: []guests.Call{{ID: 9, Op: guests.Acquire{Spec: spec, Outer: outer}}}}
			release := guests.Request{Hello: opening.Hello, Releases: []uint64{outer, 1}}
			f.Add(encoded(codec.FromGuestRequest(nested)), encoded(codec.FromGuestRequest(release)))
		}
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		m, conn := newMember(), newHostConn()
		m.Receive(conn, opening)
		for _, data := range [][]byte{first, second} {
			var in pb.GuestRequest
			if proto.Unmarshal(data, &in) != nil {
				continue
			}
			if req, err := codec.ToGuestRequest(&in); err == nil {
				m.Receive(conn, req)
			}
			for msg := m.Pull(conn); msg != nil; msg = m.Pull(conn) {
				_, err := codec.ToHostMessage(codec.FromHostMessage(msg))
				require.NoError(t, err)
			}
			m.pass(lease / 3)
			require.NoError(t, m.Check())
			require.NoError(t, m.locks.Check())
		}
		m.pass(lease)
		require.Zero(t, m.Guests()+m.locks.Meter().Held+m.locks.Meter().Waiting)
	})
}

// FuzzGuest gives a guest with calls of every kind any two messages that the codec lets through.
func FuzzGuest(f *testing.F) {
	view := newMember().standing.View
	response := func(id uint64, state locks.State, answer *guests.Answer) []byte {
		return encoded(codec.FromHostMessage(&guests.Response{
			Echo: time.Second, GuestLease: lease / 2, Lease: lease, View: view, Answer: answer,
			Updates: []guests.Update{{ID: id, Snapshot: locks.Snapshot{State: state, Fence: 1}}},
		}))
	}
	for id := range uint64(len(lockKinds) + 3) {
		f.Add(response(0, locks.Held, &guests.Answer{ID: id, Report: &locks.Report{}}), response(id, locks.Held, nil))
		for state := range locks.Denied + 1 {
			last := &guests.Close{Reason: guests.CloseReason(state) % guests.NumCloseReasons, Successor: "10.0.0.2:1"}
			f.Add(response(id, locks.Held, nil), response(id, state, nil))
			f.Add(response(id, state, nil), response(id, locks.Held, nil))
			f.Add(response(id, state, nil), encoded(codec.FromHostMessage(last)))
		}
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		g, requests := newClient(lockKinds...)
		g.Inspect(new(locks.Query), "", time.Second)
		g.Watch(new(locks.Query), "a")
		for _, data := range [][]byte{first, second} {
			g.Settle()
			g.Pull(g.conn)
			var in pb.HostMessage
			if proto.Unmarshal(data, &in) != nil {
				continue
			}
			if msg, err := codec.ToHostMessage(&in); err == nil {
				g.Receive(g.conn, msg)
			}
			g.Settle()
			require.NoError(t, g.Check())
		}
		g.Advance(time.Second + wire.MaxLease)
		for i := range requests {
			require.NotEqual(t, locks.Held, g.Release(&requests[i]))
		}
		require.NoError(t, g.Check())
	})
}
