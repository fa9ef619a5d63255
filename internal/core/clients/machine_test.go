package clients

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

const lease = 2 * time.Second

type fakeHold struct {
	remaining time.Duration
	err       error
	unlocks   int
}

func (*fakeHold) Fence() int64               { return 7 }
func (h *fakeHold) Remaining() time.Duration { return h.remaining }
func (h *fakeHold) Err() error               { return h.err }
func (h *fakeHold) Unlock()                  { h.unlocks++ }

// A fixture is a gateway whose node the test plays.
type fixture struct {
	*Machine
	t         *testing.T
	started   []*Call
	cancelled int
	responses []Response
}

func newFixture(t *testing.T) *fixture {
	f, issued := &fixture{t: t}, 0
	f.Machine = New(Config{
		Start: func(c *Call) func() {
			f.started = append(f.started, c)
			return func() { f.cancelled++ }
		},
		Lease: func() time.Duration { return lease },
		NewID: func() string { issued++; return fmt.Sprint(issued) },
	})
	return f
}

func (f *fixture) id() string {
	ids, err := f.IssueIDs()
	require.NoError(f.t, err)
	return ids[0]
}

func (f *fixture) lock(id string) *Request {
	r := &Request{ID: id, Spec: Spec{Name: "x"}, Respond: func(resp Response) { f.responses = append(f.responses, resp) }}
	f.Lock(r)
	return r
}

func (f *fixture) grant() *fakeHold {
	h := &fakeHold{remaining: time.Second}
	f.Granted(f.started[len(f.started)-1], h)
	return h
}

func (f *fixture) last() Response { return f.responses[len(f.responses)-1] }

func TestAClientLeaseCountsFromTheRequestAndAllowsForDrift(t *testing.T) {
	f := newFixture(t)
	f.lock("")
	f.Advance(99 * time.Second)
	require.Empty(t, f.responses, "a request without an id stays open")
	f.grant()
	require.Equal(t, 98*time.Second, f.last().Valid)
	require.Equal(t, 980*time.Millisecond, f.Renew(f.last().ID).Valid)
}

func TestARepeatedRequestFindsItsCall(t *testing.T) {
	f := newFixture(t)
	id := f.id()
	first := f.lock(id)
	f.lock(id)
	require.Equal(t, []Response{{ID: id}}, f.responses)
	f.Disconnected(first)
	require.Len(t, f.responses, 1, "the second request is still open")
	h := f.grant()
	f.lock(id)
	require.Equal(t, f.responses[1], f.responses[2])
	require.Len(t, f.started, 1)

	f.Lock(&Request{ID: id, Spec: Spec{Name: "y"}, Respond: func(r Response) { require.ErrorIs(t, r.Err, ErrIDInUse) }})
	require.True(t, f.Unlock(id))
	require.False(t, f.Unlock(id))
	require.Equal(t, 1, h.unlocks)
	f.lock(id)
	require.ErrorIs(t, f.last().Err, ErrUnknownID)
}

func TestAnUnlockThatOvertakesItsLockUsesUpTheID(t *testing.T) {
	f := newFixture(t)
	id := f.id()
	f.Unlock(id)
	f.lock(id)
	require.ErrorIs(t, f.last().Err, ErrUnknownID)
	require.Empty(t, f.started)
}

func TestAWaitOutlivesItsConnectionOnlyIfItCanBeRepeated(t *testing.T) {
	f := newFixture(t)
	f.Disconnected(f.lock(""))
	require.Equal(t, 1, f.cancelled)
	require.Equal(t, 1, f.grant().unlocks, "the grant was on its way")

	f.Disconnected(f.lock(f.id()))
	f.Advance(lease - 1)
	h := f.grant()
	require.Zero(t, h.unlocks)
	f.Advance(lease)
	require.Equal(t, 1, h.unlocks, "a grant that no client has heard of puts off no expiry")
	require.Equal(t, wire.Never, f.Deadline())
}

func TestASilentWaiterGoesWithinALeaseAndAHalf(t *testing.T) {
	f := newFixture(t)
	f.lock(f.id())
	for f.cancelled == 0 {
		f.Advance(f.Deadline())
	}
	require.Equal(t, lease*3/2, f.now)
}

func TestALostHoldKeepsItsNameUntilItsCallExpires(t *testing.T) {
	f := newFixture(t)
	f.lock("")
	h := f.grant()
	h.err = errors.New("evicted")
	f.Advance(lease - 1)
	require.Equal(t, Response{ID: "1", Err: h.err}, f.Renew("1"))
	require.Zero(t, h.unlocks)
	f.Advance(lease)
	require.Equal(t, 1, h.unlocks)
}

func TestPastItsLimitsAGatewayRefusesCallsAndStillRenews(t *testing.T) {
	f := newFixture(t)
	f.lock("")
	f.grant()
	for range CallRate - 1 {
		f.lock("")
	}
	require.Len(t, f.started, MaxCalls)
	f.lock("")
	require.ErrorIs(t, f.last().Err, ErrFull)
	require.NoError(t, f.Renew("1").Err)
	f.Unlock("1")
	f.lock("")
	require.ErrorIs(t, f.last().Err, ErrRate)
	f.Advance(time.Second / CallRate)
	f.lock("")
	require.Len(t, f.started, MaxCalls+1)
}

func TestUnusedIDsAreBounded(t *testing.T) {
	f := newFixture(t)
	oldest := f.id()
	for range MaxUnusedIDs / IDsPerRequest {
		f.id()
	}
	require.Len(t, f.ids.unused, MaxUnusedIDs)
	f.lock(oldest)
	require.ErrorIs(t, f.last().Err, ErrUnknownID)
}
