package guests

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

var threeMembers = &wire.View{
	ViewID:    wire.ViewID{Epoch: 1},
	Members:   []wire.Member{{Name: "a", Addr: "a:1"}, {Name: "b", Addr: "b:1"}, {Name: "c", Addr: "c:1"}},
	Algorithm: wire.RicartAgrawala, Lease: time.Second, Base: 1,
}

func TestALineIsRelayedOnceAndOnlyToAnotherMember(t *testing.T) {
	h, _ := hostAlone(HostConfig{Allow: true})
	h.locks.Advance(0, &wire.Standing{View: threeMembers, Until: time.Hour, Notice: time.Hour})
	h.Receive(&Seat{Wake: func() {}}, Ask{Hello: &Hello{Session: 1}})

	addr, onward, ok := h.Relay(Ask{Hello: &Hello{Session: 2, Resume: true, Host: "b:1"}, Sent: 7})
	require.True(t, ok)
	require.Equal(t, "b:1", addr)
	require.Equal(t, Ask{Hello: &Hello{Session: 2, Resume: true}, Sent: 7}, onward, "it could be relayed again")

	for what, hello := range map[string]*Hello{
		"no greeting":            nil,
		"a new session":          {Session: 2, Host: "b:1"},
		"a session that is here": {Session: 1, Resume: true, Host: "b:1"},
		"a line to this member":  {Session: 2, Resume: true, Host: "a:1"},
		"a line to a stranger":   {Session: 2, Resume: true, Host: "z:1"},
	} {
		_, _, ok := h.Relay(Ask{Hello: hello})
		require.False(t, ok, "%s is relayed", what)
	}
}

// openLines is a Network that only keeps the lines which are open.
type openLines map[string]*Line

func (o openLines) Open(l *Line)   { o[l.Addr] = l }
func (openLines) Wake(*Line)       {}
func (o openLines) HangUp(l *Line) { delete(o, l.Addr) }

// holdThroughProxy returns a guest that has a hold at a, which it has reached through a proxy.
func holdThroughProxy(t *testing.T) (*Guest, openLines) {
	lines := openLines{}
	g := NewGuest(Config{Lease: time.Second, Network: lines, Rand: rand.New(rand.NewPCG(1, 1))})
	g.Discover([]string{"proxy:1"}, "")
	g.Acquire(new(locks.Request), locks.Spec{Name: "x"})
	g.Settle()
	ask, _ := g.Pull(lines["proxy:1"])
	g.Receive(lines["proxy:1"], News{
		Updates: []Update{{ID: ask.Calls[0].ID, Snapshot: locks.Snapshot{State: locks.Held, Fence: 1}}},
		Certain: 700 * time.Millisecond, Lease: time.Second, View: threeMembers, Host: "a:1",
	})
	require.Equal(t, 1, g.Meter().Held)
	return g, lines
}

func TestTheFirstLineToConnectCarriesTheSession(t *testing.T) {
	for _, first := range []string{"a:1", "proxy:1"} {
		g, lines := holdThroughProxy(t)
		g.Broke(lines["proxy:1"], wire.Fault{})
		due := g.Settle()
		require.NotContains(t, lines, "proxy:1", "the host's own address has no head start")
		g.Advance(due)
		g.Settle()
		require.Len(t, lines, 2)

		ask, _ := g.Pull(lines[first])
		require.Equal(t, "a:1", ask.Hello.Host)
		require.Len(t, lines, 1, "the other line stays open")
		require.Contains(t, lines, first)
	}
}

func TestAGuestLeavesAProxyThatLeadsToNoHost(t *testing.T) {
	g, lines := holdThroughProxy(t)
	for now := time.Duration(0); now < time.Minute; now += 10 * time.Millisecond {
		g.Advance(now)
		g.Settle()
		if l := lines["proxy:1"]; l != nil { // It connects at once, to a member that has no lease.
			if _, ok := g.Pull(l); ok {
				g.Receive(l, News{Lease: time.Second})
			}
		}
		if l := lines["b:1"]; l != nil && now-l.pinged > 100*time.Millisecond {
			return
		}
	}
	require.Fail(t, "a member that is slow to connect is never waited for")
}
