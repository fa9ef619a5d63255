package guests

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// hostAlone returns the host of a view of one, whose lease lasts, and a function that sets its clock.
func hostAlone(cfg HostConfig) (*Host, func(wire.Time)) {
	view := &wire.View{Members: []wire.Member{{Name: "a"}}, Algorithm: wire.RicartAgrawala, Lease: time.Second, Base: 1}
	standing := &wire.Standing{View: view, Until: time.Hour, Notice: time.Hour}
	h := NewHost(cfg)
	h.Attach(locks.New(locks.Config{Lease: view.Lease, Heir: h}))
	advance := func(now wire.Time) {
		h.locks.Advance(now, standing)
		h.Advance(now)
	}
	advance(0)
	return h, advance
}

func TestARootedWaitOutlastsAPauseOfItsHost(t *testing.T) {
	h, advance := hostAlone(HostConfig{})
	var holder locks.Request
	h.locks.Acquire(&holder, locks.Spec{Name: "x"})
	h.locks.ExpireAt(&holder, 90*time.Second)
	seat := &Seat{Wake: func() {}}
	h.Receive(seat, Ask{Hello: &Hello{Session: 1, Command: true, Rooted: true}, Calls: []Call{{ID: 1, Spec: locks.Spec{Name: "x"}}}})

	advance(time.Minute)
	advance(2 * time.Minute) // It is granted on waking, before it can be heard.
	news, _ := h.Pull(seat)
	require.Equal(t, Stay, news.Farewell, "the wait has been ended")
	require.Equal(t, locks.Held, news.Updates[0].State)

	advance(3 * time.Minute)
	require.Zero(t, h.Guests(), "a silent holder keeps its name")
}

func TestAnHeirThatTakesNoGuestsServesOnlyTheCommand(t *testing.T) {
	for command, want := range map[bool]Farewell{true: Stay, false: Unwelcome} {
		h, _ := hostAlone(HostConfig{})
		require.True(t, h.Inherit(&locks.Will{Session: 1, Guest: &locks.Guest{}}))
		seat := &Seat{Wake: func() {}}
		h.Receive(seat, Ask{Hello: &Hello{Session: 1, Resume: true, Command: command}})
		news, _ := h.Pull(seat)
		require.Equal(t, want, news.Farewell, "the wrong guest is served")
	}
}
