package guests

import (
	"math/rand/v2"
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
	h.Attach(locks.New(locks.Config{Lease: view.Lease, Successor: h}))
	advance := func(now wire.Time) {
		h.locks.Advance(now, standing)
		h.Advance(now)
	}
	advance(0)
	return h, advance
}

func TestAnHeirThatTakesNoGuestsServesOnlyTheCommand(t *testing.T) {
	for command, want := range map[bool]Farewell{true: Stay, false: Unwelcome} {
		h, _ := hostAlone(HostConfig{})
		require.True(t, h.Adopt(&locks.Handoff{Session: 1, Guest: &locks.Guest{}}))
		seat := &Seat{Wake: func() {}}
		h.Receive(seat, Ask{Hello: &Hello{Session: 1, Resume: true, Command: command}})
		news, _ := h.Pull(seat)
		require.Equal(t, want, news.Farewell, "the wrong guest is served")
	}
}

// A cable is a Network whose latest line is carried by hand.
type cable struct{ line *Line }

func (c *cable) Open(l *Line) { c.line = l }
func (*cable) Wake(*Line)     {}
func (*cable) HangUp(*Line)   {}

func TestAGuestBeginsWhereItIsToldAndMovesOnFromThere(t *testing.T) {
	seeds := []string{"a:1", "b:1", "c:1"}
	for _, first := range seeds {
		c := &cable{}
		g := NewGuest(Config{Name: "g", Lease: time.Second, First: first, Network: c, Rand: rand.New(rand.NewPCG(1, 1))})
		g.Discover(seeds, "")
		var tried []string
		for range seeds {
			g.Settle()
			tried = append(tried, c.line.Addr)
			g.Advance(g.now + time.Second)
		}
		require.Equal(t, first, tried[0])
		require.ElementsMatch(t, seeds, tried)
	}
}
