package guest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/wire"
)

type silentRoute struct{}

func (silentRoute) Send(guests.Ping) {}
func (silentRoute) Close()           {}

func TestAGuestTakesNoRenewalFromAMemberThatMayBeARelay(t *testing.T) {
	f := newFixture(t, "proxy:1")
	f.conns["proxy:1"].Route = silentRoute{}
	hold := f.hold("proxy:1", "x")
	renews := func(addr string) bool {
		f.stepTo(f.now + lease/100)
		before := f.Certain(hold)
		f.Renew(f.conns[addr], guests.Renewal{Session: f.sessionOf(hold).id, Echo: f.now, GuestLease: lease * 7 / 10})
		return f.Certain(hold) > before
	}
	resume := func(from, at string) {
		f.Disconnected(f.conns[from], wire.Fault{})
		f.stepTo(f.now)
		f.stepTo(f.now + lease/40)
		f.conns[at].Route = silentRoute{}
		require.True(t, f.serve(at).Hello.Resume)
	}
	require.True(t, renews("proxy:1"), "no member relays a new session")
	resume("proxy:1", "proxy:1")
	require.False(t, renews("proxy:1"))
	resume("proxy:1", "a:1")
	require.True(t, renews("a:1"))
}
