package host

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
)

func TestASessionExpiresALeaseAfterItsLastRequest(t *testing.T) {
	m := newHost(Config{AllowGuests: true}, "a:1")
	active, silent := connect(m, guests.Hello{Session: 1}), connect(m, guests.Hello{Session: 2})
	m.Advance(lease - 1)
	m.Receive(active, guests.Request{})
	require.Equal(t, 2, m.Guests())

	m.Advance(m.Deadline())
	require.Equal(t, lease, m.now)
	require.Equal(t, &guests.Close{Reason: guests.SessionExpired}, m.Pull(silent))
	require.Equal(t, 2*lease-1, m.Deadline())
}

func TestAnAdoptedSessionLastsForItsGuestLease(t *testing.T) {
	m := newHost(Config{}, "a:1")
	m.Adopt(&locks.Handoff{Session: 1, Guest: &locks.Guest{ReservedUntil: 3 * lease}})
	require.Equal(t, 3*lease, m.Deadline())
}

func TestASessionThatEndsIsGrantedNothingThatItFrees(t *testing.T) {
	m := newHost(Config{AllowGuests: true}, "a:1")
	conn, x := connect(m, guests.Hello{Session: 1}), guests.Acquire{Spec: locks.Spec{Name: "x"}}
	m.Receive(conn, guests.Request{Calls: []guests.Call{{ID: 1, Op: x}, {ID: 2, Op: x}}})
	wait := conn.session.calls[2]
	m.Receive(conn, guests.Request{Bye: true})
	require.False(t, wait.granted())
	require.Zero(t, m.sessions.usage)
}
