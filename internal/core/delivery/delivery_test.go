package delivery

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

const lease = 2 * time.Second

func view(epoch uint64) *wire.View {
	return &wire.View{ViewID: wire.ViewID{Cluster: 7, Epoch: epoch}, Members: make([]wire.Member, 2), Lease: lease}
}

// An end is one of two members. It sends numbered messages, and checks the order of those it gets.
type end struct {
	*Links
	t         *testing.T
	peer      int
	sent, got uint64
}

func pair(t *testing.T, window, backlog int) (a, b *end) {
	a, b = &end{Links: New(Config{Window: window}), t: t, peer: 1}, &end{Links: New(Config{Window: window}), t: t}
	a.Install(view(2), 0, backlog)
	b.Install(view(2), 1, backlog)
	return a, b
}

func (e *end) send(now wire.Time, count int) {
	for range count {
		e.Send(now, e.peer, wire.Message{Message: algo.Message{Name: strconv.FormatUint(e.sent, 10)}})
		e.sent++
	}
}

// output does what a driver does: it pulls only if something is due.
func (e *end) output() (batches []wire.Batch, redial bool) {
	due, dead := e.Take()
	for due.Has(e.peer) {
		b, ok := e.Pull(e.peer)
		if !ok {
			break
		}
		batches = append(batches, b)
	}
	return batches, dead.Has(e.peer)
}

func (e *end) pull() []wire.Batch {
	batches, _ := e.output()
	return batches
}

func (e *end) receive(now wire.Time, batches ...wire.Batch) {
	for _, b := range batches {
		messages, err := e.Receive(now, b)
		require.NoError(e.t, err)
		for _, m := range messages {
			require.Equal(e.t, strconv.FormatUint(e.got, 10), m.Name)
			e.got++
		}
	}
}

func TestMessagesArriveOnceAndInOrderWhateverHappensToBatches(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		a, b := pair(t, 1+random.IntN(20), 1000)
		ends, flights, now := []*end{a, b}, [2][]wire.Batch{}, wire.Time(0)
		for range 500 {
			i := random.IntN(2)
			e, inbound := ends[i], flights[i]
			now += time.Duration(random.IntN(50)) * time.Millisecond
			e.Advance(now, 0)
			switch roll := random.IntN(20); {
			case roll < 5:
				e.send(now, 1+random.IntN(4))
			case roll == 5:
				e.Reconnected(e.peer)
			case roll == 6:
				e.PauseSending(now, random.IntN(3) == 0)
			case len(inbound) == 0:
			case roll == 7:
				flights[i] = inbound[1:]
			case roll < 10:
				e.receive(now, inbound[random.IntN(len(inbound))])
			default:
				e.receive(now, inbound[0])
				flights[i] = inbound[1:]
			}
			flights[e.peer] = append(flights[e.peer], e.pull()...)
		}
		for stop := now + 3*lease; now < stop; now += 10 * time.Millisecond {
			for _, e := range ends {
				e.PauseSending(now, false)
				e.Advance(now, 0)
				ends[e.peer].receive(now, e.pull()...)
			}
		}
		for _, e := range ends {
			require.Equal(t, e.sent, ends[e.peer].got, "seed %d", seed)
			require.Equal(t, wire.Never, e.Deadline(), "seed %d", seed)
			require.Equal(t, wire.Needs{View: view(2).ViewID}, e.Needs(), "seed %d", seed)
		}
	}
}

func TestAFreshConnectionStartsFromTheLastAcknowledgement(t *testing.T) {
	a, b := pair(t, 0, 100)
	a.send(0, 2)
	b.receive(0, a.pull()...)
	b.send(0, 1)
	a.receive(0, b.pull()...)
	a.send(0, 3)
	a.pull()
	a.Reconnected(1)
	again := a.pull()
	require.EqualValues(t, 2, again[0].First)
	b.receive(0, again...)
	require.EqualValues(t, 5, b.got)
}

func TestAnAcknowledgementTravelsAloneOnlyIfItFindsNoRide(t *testing.T) {
	a, b := pair(t, 0, 100)
	a.send(0, 1)
	b.receive(0, a.pull()...)
	require.Empty(t, b.pull())
	b.send(0, 1)
	a.receive(0, b.pull()...)
	a.Advance(a.Deadline(), 0)
	b.Advance(b.Deadline(), 0)
	require.Empty(t, b.pull())
	require.Equal(t, []wire.Batch{{View: view(2).ViewID, To: 1, First: 1, Ack: 1}}, a.pull())
}

func TestTheWindowBoundsWhatIsOnItsWay(t *testing.T) {
	a, b := pair(t, 8, 100)
	a.send(0, 20)
	for _, want := range []uint64{8, 16, 20} {
		b.receive(0, a.pull()...)
		require.Equal(t, want, b.got)
		a.receive(0, b.pull()...)
	}
}

func TestBatchesKeepToTheLimits(t *testing.T) {
	for name, perBatch := range map[string]int{"n": wire.MaxBatchMessages, strings.Repeat("n", wire.MaxWireName): wire.MaxBatchBytes / wire.MaxWireName} {
		a, _ := pair(t, 0, 10_000)
		for range 2*perBatch + 1 {
			a.Send(0, 1, wire.Message{Message: algo.Message{Name: name}})
		}
		batches := a.pull()
		require.Len(t, batches, 3)
		require.Len(t, batches[0].Messages, perBatch)
	}
}

func TestASilentMemberIsRedialledAndThenReported(t *testing.T) {
	a, b := pair(t, 0, 100)
	a.send(0, 1)
	a.pull()
	var redials []wire.Time
	var now wire.Time
	for a.Needs().Stalled == 0 {
		now = a.Deadline()
		require.LessOrEqual(t, now, 2*lease)
		a.Advance(now, 0)
		if batches, redial := a.output(); redial {
			redials = append(redials, now)
			b.receive(now, batches...)
		}
	}
	require.Equal(t, 2*lease, now)
	require.Equal(t, []wire.Time{lease / 2, 3 * lease / 2}, redials)
	a.receive(now, b.pull()...)
	require.Zero(t, a.Needs().Stalled)
}

func TestALaggingMemberIsRedialledLater(t *testing.T) {
	a, _ := pair(t, 0, 100)
	a.send(0, 1)
	var redials []wire.Time
	for now := wire.Time(0); now < 6*lease; now += lease / 8 {
		a.Advance(now, algo.Everyone(2))
		if _, redial := a.output(); redial {
			redials = append(redials, now)
		}
	}
	require.Equal(t, []wire.Time{9 * lease / 2}, redials)
}

func TestAConnectionThatLosesAcknowledgementsIsRedialled(t *testing.T) {
	a, b := pair(t, 0, 100)
	a.send(0, 1)
	var redials []wire.Time
	for now := wire.Time(0); now < 2*lease; now += lease / 8 {
		a.Advance(now, 0)
		b.Advance(now, 0)
		b.receive(now, a.pull()...)
		if _, redial := b.output(); redial {
			redials = append(redials, now)
		}
	}
	require.Equal(t, []wire.Time{3 * lease / 2}, redials)
}

func TestAMutedNodeOnlyAcknowledgesAndBlamesNobody(t *testing.T) {
	a, b := pair(t, 0, 100)
	a.PauseSending(0, true)
	a.Install(view(2), 0, 100)
	a.send(0, 1)
	b.send(0, 1)
	a.receive(0, b.pull()...)
	a.Advance(3*lease, 0)
	require.Equal(t, []wire.Batch{{View: view(2).ViewID, To: 1, Ack: 1}}, a.pull())
	a.PauseSending(3*lease, false)
	a.Advance(a.Deadline(), 0)
	require.Zero(t, a.Needs().Stalled)
	b.receive(3*lease, a.pull()...)
	require.EqualValues(t, 1, b.got)
}

func TestNothingFollowsAnOverflow(t *testing.T) {
	a, b := pair(t, 8, 8)
	require.Equal(t, 4, a.SpareCapacity(1))
	a.send(0, 8)
	require.Zero(t, a.SpareCapacity(1))
	require.False(t, a.Needs().NewView)
	a.send(0, 1)
	require.True(t, a.Needs().NewView)
	require.Len(t, slices.Collect(a.Unacknowledged()), 8)
	b.receive(0, a.pull()...)
	a.receive(0, b.pull()...)
	require.Empty(t, slices.Collect(a.Unacknowledged()))
	require.Zero(t, a.SpareCapacity(1))
	a.send(0, 1)
	require.Empty(t, a.pull())
	a.Install(view(3), 0, 8)
	require.False(t, a.Needs().NewView)
}

func TestBatchesOfOtherViewsAreDroppedOrWait(t *testing.T) {
	a, _ := pair(t, 0, 100)
	in := func(cluster, epoch uint64) wire.Batch {
		return wire.Batch{View: wire.ViewID{Cluster: cluster, Epoch: epoch}, From: 1, Messages: []wire.Message{{Message: algo.Message{Name: "0"}}}}
	}
	a.receive(0, in(7, 1), in(7, 5), in(7, 3), in(7, 4), in(8, 2), in(8, 3))
	require.Zero(t, a.got)
	require.Empty(t, a.Install(nil, 0, 100))
	require.Equal(t, []wire.Batch{in(7, 3)}, a.Install(view(3), 0, 100))
	require.Equal(t, []wire.Batch{in(7, 5)}, a.Install(view(5), 0, 100))
	require.Empty(t, a.early.batches)
}

func TestTheWaitingRoomIsBounded(t *testing.T) {
	a, _ := pair(t, 0, 100)
	large := []wire.Message{{Message: algo.Message{Name: strings.Repeat("n", 1<<20)}}}
	for first := range uint64(100) {
		a.receive(0, wire.Batch{View: view(3).ViewID, From: 1, First: first, Messages: large})
	}
	early := a.Install(view(3), 0, 100)
	require.Len(t, early, maxEarlyBytes>>20-1)
	require.EqualValues(t, 99, early[len(early)-1].First)
}

func TestASenselessBatchChangesNothing(t *testing.T) {
	a, b := pair(t, 0, 100)
	a.send(0, 1)
	for _, bad := range []wire.Batch{{From: 0}, {From: -1}, {From: 2}, {From: 1, To: 1}, {From: 1, Ack: 1}} {
		bad.View, bad.Messages = view(2).ViewID, []wire.Message{{Message: algo.Message{Name: "bad"}}}
		messages, err := a.Receive(0, bad)
		require.Error(t, err, "%+v", bad)
		require.Empty(t, messages)
	}
	for _, stranger := range []int{-1, 2} {
		a.Reconnected(stranger)
		_, ok := a.Pull(stranger)
		require.False(t, ok)
	}
	b.receive(0, a.pull()...)
	b.send(0, 1)
	a.receive(0, b.pull()...)
	require.Equal(t, []uint64{1, 1}, []uint64{a.got, b.got})
}
