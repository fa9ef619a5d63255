package guest

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/wire"
)

func TestALinkDialsItsHostAndEachOtherMemberByTurns(t *testing.T) {
	conns := fakeNetwork{}
	l := link{env: &env{lease: lease, network: conns}, dir: newDirectory("", newRand()), host: "a:1"}
	l.dir.setView(threeMembers)
	var dialled []string
	for range 4 {
		l.redial()
		dialled = append(dialled, slices.Collect(maps.Keys(conns))...)
		require.True(t, l.fail(l.conn, wire.Fault{}))
	}
	require.Equal(t, []string{"a:1", "a:1"}, []string{dialled[0], dialled[2]})
	require.ElementsMatch(t, []string{"b:1", "c:1"}, []string{dialled[1], dialled[3]})
	require.Equal(t, l.dialPause(), l.retryAt)
}

func TestAResetCountsNothingAgainstAHost(t *testing.T) {
	f := newFixture(t, "a:1")
	s := f.sessionOf(f.hold("a:1", "x"))
	f.Disconnected(f.conns["a:1"], wire.Fault{})
	f.stepTo(0)
	require.Same(t, s, f.pool.current)
	require.Empty(t, f.dir.faults)
	require.Equal(t, &guests.Hello{Session: s.id, Resume: true, Host: "a:1", Holds: []uint64{1}}, f.serve("a:1").Hello)
}

func TestTheFirstConnectionToConnectCarriesTheSession(t *testing.T) {
	for _, first := range []string{"a:1", "proxy:1"} {
		f := newFixture(t, "proxy:1")
		f.hold("proxy:1", "x")
		f.Disconnected(f.conns["proxy:1"], wire.Fault{})
		due := f.Settle()
		require.NotContains(t, f.conns, "proxy:1", "the host's own address has no head start")
		f.stepTo(due)
		require.Len(t, f.conns, 2)

		req, _ := f.Pull(f.conns[first])
		require.Equal(t, "a:1", req.Hello.Host)
		require.Len(t, f.conns, 1, "the other connection stays open")
		require.Contains(t, f.conns, first)
	}
}

func TestAProxyThatRefusesIsDialledAgainWhileTheHostsAddressIsSilent(t *testing.T) {
	f := newFixture(t, "proxy:1")
	f.hold("proxy:1", "x")
	for dial := range wire.Time(3) {
		f.Disconnected(f.conns["proxy:1"], wire.Fault{})
		f.stepTo(f.Settle())
		require.Equal(t, (dial+1)*lease/40, f.now)
		require.Contains(t, f.conns, "proxy:1")
	}
}

func TestAGuestLeavesAProxyThatLeadsToNoHost(t *testing.T) {
	f := newFixture(t, "proxy:1")
	f.hold("proxy:1", "x")
	for now := time.Duration(0); now < time.Minute; now += 10 * time.Millisecond {
		f.stepTo(now)
		if conn := f.conns["proxy:1"]; conn != nil { // The proxy connects at once, to a member that has no lease.
			if _, ok := f.Pull(conn); ok {
				f.Receive(conn, &guests.Response{Lease: lease})
			}
		}
		if conn := f.conns["b:1"]; conn != nil && now-conn.lastPing > 100*time.Millisecond {
			return
		}
	}
	require.Fail(t, "a member that is slow to connect is never waited for")
}

func TestAGuestKeepsItsStandbyConnectionWhileItsHostIsOnlySlow(t *testing.T) {
	f := newFixture(t, "a:1")
	f.hold("a:1", "x")
	f.Receive(f.conns["a:1"], &guests.Response{Lease: lease, Successor: "b:1"})
	f.stepTo(0)
	standby := f.conns["b:1"]
	f.Pull(standby)
	f.Receive(standby, &guests.StandingBy{})

	f.Disconnected(f.conns["a:1"], noAnswer)
	f.stepTo(0)
	_, used := f.Pull(standby)
	require.False(t, used)

	f.Disconnected(f.conns["a:1"], wire.Fault{Vacant: true})
	f.stepTo(0)
	req, _ := f.Pull(standby)
	require.Equal(t, "b:1", req.Hello.Host)
}

func TestAGuestThatHasLeftTheProxyReturnsToItOnlyFromASilentAddress(t *testing.T) {
	for _, silent := range []bool{true, false} {
		f := newFixture(t, "proxy:1")
		f.serve("proxy:1")
		f.pool.drop(f.pool.current)
		f.pool.backoff, f.dir.first = backoff{failures: 9}, "b:1"
		f.stepTo(0)
		if !silent {
			f.Progressed(f.conns["b:1"], false)
		}
		f.stepTo(lease/4 - 1)
		require.NotContains(t, f.conns, "proxy:1")
		f.stepTo(lease / 4)
		require.Equal(t, silent, f.conns["proxy:1"] != nil)
	}
}
