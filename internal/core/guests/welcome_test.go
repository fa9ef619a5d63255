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

// call connects the latest line to a host, for one Ask and its answer.
func (c *cable) call(g *Guest, h *Host) {
	g.Settle()
	seat := &Seat{Wake: func() {}}
	ask, _ := g.Pull(c.line)
	h.Receive(seat, ask)
	news, _ := h.Pull(seat)
	g.Receive(c.line, news)
}

func TestTheCommandStopsAtOnceIfItsHostMayFormWithoutWaiting(t *testing.T) {
	for name, c := range map[string]struct {
		next  HostConfig
		moved bool
		want  locks.State
	}{
		"a host that has restarted": {want: locks.Lost},
		"one that keeps G5":         {next: HostConfig{Allow: true}, want: locks.Held},
		"an heir without the will":  {moved: true, want: locks.Held},
	} {
		network := &cable{}
		g := NewGuest(Config{Lease: time.Second, Command: true, Network: network, Rand: rand.New(rand.NewPCG(1, 1))})
		g.Discover([]string{"a"}, "")
		var hold locks.Request
		g.Acquire(&hold, locks.Spec{Name: "x"})
		h, _ := hostAlone(HostConfig{})
		network.call(g, h)
		require.Equal(t, locks.Held, hold.State())

		if c.moved {
			g.Receive(network.line, News{Farewell: Moved, Detail: "b"})
		} else {
			g.Broke(network.line, wire.Fault{})
		}
		h, _ = hostAlone(c.next)
		network.call(g, h)
		require.Equal(t, c.want, hold.State(), "the hold is wrong after %s", name)
		require.NoError(t, g.Check())
	}
}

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
