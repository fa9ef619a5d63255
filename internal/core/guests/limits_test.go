package guests_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

const lease = 2 * time.Second

// A member is a host that is alone in its view, with a lease that lasts.
type member struct {
	*guests.Host
	locks    *locks.Machine
	standing *wire.Standing
	now      wire.Time
	serial   uint64
}

func newMember() *member {
	view := &wire.View{ViewID: wire.ViewID{Cluster: 1, Epoch: 1}, Base: 1, Lease: lease, Wait: lease, Members: []wire.Member{{Name: "a", Incarnation: 1, Addr: "10.0.0.1:1"}}}
	m := &member{Host: guests.NewHost(guests.HostConfig{Allow: true}), standing: &wire.Standing{View: view, Term: 1, Until: time.Hour, Notice: time.Hour}}
	m.locks = locks.New(locks.Config{Lease: lease, Successor: m.Host})
	m.Attach(m.locks)
	m.pass(time.Second)
	return m
}

func (m *member) pass(d time.Duration) {
	m.now += d
	m.locks.Advance(m.now, m.standing)
	m.Advance(m.now)
}

// greet begins a session, and returns its first news.
func (m *member) greet() (*guests.Seat, guests.News) {
	m.serial++
	seat := &guests.Seat{Wake: func() {}}
	m.Receive(seat, guests.Ask{Hello: &guests.Hello{Session: m.serial, Name: "g"}})
	news, _ := m.Pull(seat)
	return seat, news
}

// call makes a call with a name of its own, and returns the answer.
func (m *member) call(seat *guests.Seat, limit int) guests.Update {
	m.serial++
	m.Receive(seat, guests.Ask{Calls: []guests.Call{{ID: m.serial, Spec: locks.Spec{Name: fmt.Sprint(m.serial), Limit: limit}}}})
	news, _ := m.Pull(seat)
	return news.Updates[0]
}

func TestAHostTakesSoManyGuests(t *testing.T) {
	m := newMember()
	var seats []*guests.Seat
	for range guests.MaxGuests {
		seat, news := m.greet()
		require.Equal(t, guests.Stay, news.Farewell)
		seats = append(seats, seat)
	}
	m.call(seats[0], 0)
	m.Hangup(seats[0])
	_, news := m.greet()
	assert.Equal(t, guests.Unwelcome, news.Farewell)
	assert.Contains(t, news.Detail, "limit of 2048 guests")

	m.Hangup(seats[1])
	_, news = m.greet()
	assert.Equal(t, guests.Stay, news.Farewell, "a session with neither line nor calls gives way")
	assert.Equal(t, 1, m.locks.Meter().Held)
	require.NoError(t, m.Check())
}

func TestTheWeightOfOneGuestAndOfAllIsBounded(t *testing.T) {
	m := newMember()
	var last guests.Update
	var seat *guests.Seat
	for range guests.MaxHostWeight / guests.MaxWeight {
		seat, _ = m.greet()
		for range guests.MaxWeight / locks.MaxLimit {
			last = m.call(seat, locks.MaxLimit)
			require.Equal(t, locks.Held, last.State)
		}
		refused := m.call(seat, 0)
		require.Equal(t, locks.Denied, refused.State)
		require.Contains(t, refused.Why, "16384 names")
	}
	late, _ := m.greet()
	assert.Equal(t, locks.Denied, m.call(late, 0).State)
	m.Receive(seat, guests.Ask{Ends: []uint64{last.ID}})
	assert.Equal(t, locks.Held, m.call(late, 0).State)
}

func TestAnInheritedHoldWeighsItsNames(t *testing.T) {
	heir, host := newMember(), newMember()
	var hold locks.Request
	names := make([]string, guests.MaxWeight)
	for i := range names {
		names[i] = fmt.Sprintf("n%05d", i)
	}
	host.locks.Acquire(&hold, locks.Spec{Name: names[0], Names: names})
	require.Equal(t, locks.Held, hold.State())
	require.True(t, heir.Adopt(&locks.Handoff{Session: 7, Guest: &locks.Guest{Name: "g"}, Holds: []locks.HandoffHold{{ID: 100, Request: &hold}}}))

	seat := &guests.Seat{Wake: func() {}}
	heir.Receive(seat, guests.Ask{Hello: &guests.Hello{Session: 7, Name: "g", Resume: true}})
	heir.Pull(seat)
	assert.Equal(t, locks.Denied, heir.call(seat, 0).State)
}

func TestAFastGuestIsReadMoreSlowly(t *testing.T) {
	m := newMember()
	fast, _ := m.greet()
	other, _ := m.greet()
	began := m.now
	for id := range uint64(2 * guests.MaxRate / locks.MaxLimit) {
		m.pass(m.Receive(fast, guests.Ask{Ends: []uint64{id}, Calls: []guests.Call{{ID: id + 1, Spec: locks.Spec{Name: "s", Limit: locks.MaxLimit}}}}))
	}
	assert.InDelta(t, 1.75, (m.now - began).Seconds(), 0.02)
	assert.Zero(t, m.Receive(other, guests.Ask{Ping: true}))
}

func TestNoPromiseOvertakesTheNewsOfALoss(t *testing.T) {
	m := newMember()
	seat, _ := m.greet()
	for range guests.MaxItems + 1 {
		m.call(seat, 0)
	}
	m.standing = &wire.Standing{View: m.standing.View, Term: 2, Until: time.Hour, Notice: time.Hour}
	m.pass(time.Millisecond)

	first, _ := m.Pull(seat)
	require.Len(t, first.Updates, guests.MaxItems)
	assert.Zero(t, first.Certain, "the guest would count on the hold that it has not heard about")
	last, _ := m.Pull(seat)
	require.Len(t, last.Updates, 1)
	assert.Equal(t, locks.Lost, last.Updates[0].State)
	assert.Positive(t, last.Certain)
}

func TestAGuestThatReadsNothingIsSentAway(t *testing.T) {
	m := newMember()
	seat, _ := m.greet()
	for id := range uint64(2*guests.MaxWeight + 1) {
		m.Receive(seat, guests.Ask{Calls: []guests.Call{{ID: id + 1, Spec: locks.Spec{Name: "x"}}}})
	}
	news, _ := m.Pull(seat)
	assert.Equal(t, guests.Gone, news.Farewell)
	m.pass(lease)
	assert.Zero(t, m.Guests()+m.locks.Meter().Waiting+m.locks.Meter().Held)
}

func TestTheUnreadRefusalsOfAllGuestsAreBounded(t *testing.T) {
	m := newMember()
	ids := make([]uint64, 2*guests.MaxWeight)
	for i := range ids {
		ids[i] = uint64(i + 1)
	}
	claim := func(holds []uint64) guests.Farewell {
		m.serial++
		seat := &guests.Seat{Wake: func() {}}
		m.Receive(seat, guests.Ask{Hello: &guests.Hello{Session: m.serial, Name: "g", Holds: holds}})
		news, _ := m.Pull(seat)
		return news.Farewell
	}
	for range guests.MaxHostWeight / guests.MaxWeight {
		require.Equal(t, guests.Stay, claim(ids))
	}
	assert.Equal(t, guests.Gone, claim(ids))
	assert.Equal(t, guests.Stay, claim(ids[:10]), "it suffers for the others")
	require.NoError(t, m.Check())
}

// A visitor is a guest with one member to turn to.
type visitor struct {
	*guests.Guest
	line *guests.Line
}

func (v *visitor) Open(l *guests.Line) { v.line = l }
func (*visitor) Wake(*guests.Line)     {}
func (*visitor) HangUp(*guests.Line)   {}

func newVisitor(specs ...locks.Spec) (*visitor, []locks.Request) {
	v, requests := &visitor{}, make([]locks.Request, len(specs))
	v.Guest = guests.NewGuest(guests.Config{Name: "g", Lease: lease, Network: v, Rand: rand.New(rand.NewPCG(1, 1))})
	v.Advance(time.Second)
	v.Discover([]string{"10.0.0.1:1"}, "")
	for i, spec := range specs {
		v.Acquire(&requests[i], spec)
	}
	v.Settle()
	return v, requests
}

func TestMessagesAreBoundedInItemsAndBytes(t *testing.T) {
	long := strings.Repeat("x", wire.MaxLockName)
	for name, most := range map[string]int{"x": guests.MaxItems, long: guests.MaxBytes / len(long)} {
		v, requests := newVisitor(slices.Repeat([]locks.Spec{{Name: name, Shared: true}}, 2*guests.MaxItems+1)...)
		m, seat := newMember(), &guests.Seat{Wake: func() {}}
		for a, ok := v.Pull(v.line); ok; a, ok = v.Pull(v.line) {
			require.LessOrEqual(t, len(a.Calls), most)
			m.Receive(seat, a)
		}
		for news, ok := m.Pull(seat); ok; news, ok = m.Pull(seat) {
			require.LessOrEqual(t, len(news.Updates), guests.MaxItems)
			v.Receive(v.line, news)
		}
		assert.Equal(t, len(requests), v.Meter().Held)
	}
	_, requests := newVisitor(locks.Spec{Names: slices.Repeat([]string{long}, guests.MaxBytes/len(long))})
	assert.Contains(t, requests[0].Snapshot().Why, "take fewer at once")
}

func encoded(m proto.Message) []byte {
	data, _ := proto.Marshal(m) // No field can fail.
	return data
}

var kinds = []locks.Spec{
	{Name: "a"}, {Name: "a", Shared: true}, {Name: "a", Names: []string{"a", "b"}}, {Name: "s", Limit: 2}, {Name: "t", Try: true, Window: lease},
}

// FuzzHost gives a host any two messages that the codec lets through, from a guest that has calls of every kind.
func FuzzHost(f *testing.F) {
	opening := guests.Ask{Hello: &guests.Hello{Session: 9, Name: "g", Holds: []uint64{6}}, Calls: []guests.Call{{ID: 7, Inspect: true}}}
	for i, spec := range kinds {
		opening.Calls = append(opening.Calls, guests.Call{ID: uint64(i + 1), Spec: spec})
	}
	for within := range uint64(9) {
		for _, spec := range kinds {
			f.Add(encoded(codec.FromAsk(guests.Ask{Calls: []guests.Call{{ID: 8, Within: within, Spec: spec}}})),
				encoded(codec.FromAsk(guests.Ask{Hello: opening.Hello, Ends: []uint64{within, 1}})))
		}
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		m, seat := newMember(), &guests.Seat{Wake: func() {}}
		m.Receive(seat, opening)
		for _, data := range [][]byte{first, second} {
			var in pb.Ask
			if proto.Unmarshal(data, &in) != nil {
				continue
			}
			if a, err := codec.ToAsk(&in); err == nil {
				m.Receive(seat, a)
			}
			for news, ok := m.Pull(seat); ok; news, ok = m.Pull(seat) {
				_, err := codec.ToNews(codec.FromNews(news))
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

// FuzzGuest does the same to a guest.
func FuzzGuest(f *testing.F) {
	said := func(id uint64, state locks.State, farewell guests.Farewell) []byte {
		return encoded(codec.FromNews(guests.News{
			Echo: time.Second, Certain: lease / 2, Lease: lease, View: newMember().standing.View, Farewell: farewell, Detail: "10.0.0.2:1",
			Updates: []guests.Update{{ID: id, Snapshot: locks.Snapshot{State: state, Fence: 1}}},
		}))
	}
	for id := range uint64(len(kinds) + 2) {
		for state := range locks.Denied + 1 {
			f.Add(said(id, locks.Held, guests.Stay), said(id, state, guests.Stay))
			f.Add(said(id, state, guests.Stay), said(id, locks.Held, guests.Farewell(state%5)))
		}
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		v, requests := newVisitor(kinds...)
		v.Inspect(new(locks.Query), "", time.Second)
		for _, data := range [][]byte{first, second} {
			v.Settle()
			v.Pull(v.line)
			var in pb.News
			if proto.Unmarshal(data, &in) != nil {
				continue
			}
			if news, err := codec.ToNews(&in); err == nil {
				v.Receive(v.line, news)
			}
			v.Settle()
			require.NoError(t, v.Check())
		}
		v.Advance(time.Second + wire.MaxLease)
		for i := range requests {
			require.NotEqual(t, locks.Held, v.Release(&requests[i]))
		}
		require.NoError(t, v.Check())
	})
}

// An heir knows only of the holds that were valid when the will was made.
func TestAGuestAsksAfterItsHoldsOnANewLine(t *testing.T) {
	v, requests := newVisitor(locks.Spec{Name: "x"})
	m := newMember()
	exchange := func() *guests.Seat {
		seat := &guests.Seat{Wake: func() {}}
		a, _ := v.Pull(v.line)
		m.Receive(seat, a)
		news, _ := m.Pull(seat)
		v.Receive(v.line, news)
		return seat
	}
	seat := exchange()
	require.Equal(t, locks.Held, requests[0].State())
	m.Receive(seat, guests.Ask{Ends: []uint64{1}}) // The host forgets it, and keeps the session.
	v.Broke(v.line, wire.Fault{})
	v.Settle()
	exchange()
	assert.Equal(t, locks.Lost, requests[0].State())
}
