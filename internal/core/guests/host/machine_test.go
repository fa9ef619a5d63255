package host

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

const lease = time.Second

// newHost returns the host of the first member of a view with the given addresses. Its lease lasts.
func newHost(cfg Config, addrs ...string) *Machine {
	view := &wire.View{ViewID: wire.ViewID{Epoch: 1}, Lease: lease, Base: 1}
	for _, addr := range addrs {
		view.Members = append(view.Members, wire.Member{Name: addr, Addr: addr})
	}
	m := New(cfg)
	m.Attach(locks.New(locks.Config{Lease: lease, Successor: m}))
	m.locks.Advance(0, &wire.Standing{View: view, Until: time.Hour, Notice: time.Hour})
	return m
}

func connect(m *Machine, hello guests.Hello) *Conn {
	conn := &Conn{Wake: func() {}}
	m.Receive(conn, guests.Request{Hello: &hello})
	return conn
}

func TestASuccessorThatAllowsNoGuestsServesOnlyTheCommand(t *testing.T) {
	m := newHost(Config{}, "a:1")
	require.True(t, m.Adopt(&locks.Handoff{Session: 1, Guest: &locks.Guest{}}))
	require.Equal(t, &guests.Close{Reason: guests.GuestsNotAllowed}, m.Pull(connect(m, guests.Hello{Session: 1, Resume: true})))
	require.IsType(t, &guests.Response{}, m.Pull(connect(m, guests.Hello{Session: 1, Resume: true, Command: true})))
}

func TestOnlyTheLatestConnectionCarriesASession(t *testing.T) {
	m := newHost(Config{AllowGuests: true}, "a:1")
	old, latest := connect(m, guests.Hello{Session: 1}), connect(m, guests.Hello{Session: 1, Resume: true})
	require.Equal(t, &guests.Close{Reason: guests.Replaced}, m.Pull(old))
	m.Receive(old, guests.Request{Hello: &guests.Hello{Session: 1, Resume: true}, Bye: true})
	m.Disconnected(old)
	require.IsType(t, &guests.Response{}, m.Pull(latest))
	require.NoError(t, m.Check())
}

func TestAHostOpensNoSessionThatIsResumedOrComesAfterClose(t *testing.T) {
	m, unknown := newHost(Config{AllowGuests: true}, "a:1"), &guests.Close{Reason: guests.UnknownSession}
	require.Equal(t, unknown, m.Pull(connect(m, guests.Hello{Session: 1, Resume: true})))
	m.Close()
	require.Equal(t, unknown, m.Pull(connect(m, guests.Hello{Session: 2})))
	require.Zero(t, m.Guests())
}

func TestAStandbyConnectionEndsAtItsMemberAndNotAtOneThatCloses(t *testing.T) {
	m := newHost(Config{AllowGuests: true}, "a:1", "b:1")
	answer := func(host string) guests.HostMessage {
		conn := &Conn{Wake: func() {}}
		m.Receive(conn, guests.Request{Standby: &guests.Standby{Host: host}})
		return m.Pull(conn)
	}
	require.Equal(t, &guests.StandingBy{}, answer("a:1"))
	require.Equal(t, &guests.Close{Reason: guests.UnknownSession}, answer("z:1"))
	forB := guests.Request{Standby: &guests.Standby{Host: "b:1"}}
	addr, onward, _ := m.Relay(forB)
	require.Equal(t, "b:1", addr)
	require.Equal(t, guests.Request{Standby: &guests.Standby{}}, onward)

	m.Close()
	_, _, relayed := m.Relay(forB)
	require.False(t, relayed)
	require.Equal(t, &guests.Close{Reason: guests.HostClosing}, answer("a:1"))
}

func TestAConnectionIsRelayedOnceAndOnlyToAnotherMember(t *testing.T) {
	m := newHost(Config{AllowGuests: true}, "a:1", "b:1", "c:1")
	connect(m, guests.Hello{Session: 1})

	addr, onward, ok := m.Relay(guests.Request{Hello: &guests.Hello{Session: 2, Resume: true, Host: "b:1"}, Sent: 7})
	require.True(t, ok)
	require.Equal(t, "b:1", addr)
	require.Equal(t, guests.Request{Hello: &guests.Hello{Session: 2, Resume: true}, Sent: 7}, onward, "it could be relayed again")

	for what, hello := range map[string]*guests.Hello{
		"a connection with no Hello":   nil,
		"a new session":                {Session: 2, Host: "b:1"},
		"a session that is here":       {Session: 1, Resume: true, Host: "b:1"},
		"a connection to this member":  {Session: 2, Resume: true, Host: "a:1"},
		"a connection to a non-member": {Session: 2, Resume: true, Host: "z:1"},
	} {
		_, _, ok := m.Relay(guests.Request{Hello: hello})
		require.False(t, ok, "%s is relayed", what)
	}
}
