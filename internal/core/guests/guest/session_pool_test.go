package guest

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

func TestWaitsFailOverAndHoldsStay(t *testing.T) {
	f := newFixture(t, "a:1")
	hold := f.hold("a:1", "x")
	wait, nested := f.acquire(locks.Spec{Name: "y"}), f.acquire(locks.Spec{Name: "z", Within: hold})
	old, place := f.pool.current, f.calls.byRequest[nested].assignment

	f.stepTo(lease / 6) // The guest pings, and the host never answers.
	f.stepTo(lease/6 + lease/4 - 1)
	require.Same(t, old, f.sessionOf(wait))
	f.stepTo(lease/6 + lease/4)
	require.NotEqual(t, "a:1", f.sessionOf(wait).link.host)
	require.True(t, place == f.calls.byRequest[nested].assignment, "the nested wait has lost its place in the queue")
	require.Equal(t, locks.Held, hold.State())

	f.stepTo(f.Certain(hold))
	require.Equal(t, locks.Lost, hold.State())
	require.Equal(t, []*session{f.sessionOf(nested)}, f.pool.sessions)
}

func TestAClosedGuestSaysByeOnceItsHoldsAreReleased(t *testing.T) {
	f := newFixture(t, "a:1")
	hold := f.hold("a:1", "x")
	f.Close()
	f.stepTo(lease / 6)
	require.False(t, f.serve("a:1").Bye)
	f.Release(hold)
	f.stepTo(f.now)
	require.True(t, f.serve("a:1").Bye)
	require.False(t, f.Done())
	f.stepTo(f.now + lease/4)
	require.True(t, f.Done())
}

func TestAGuestBeginsAtTheFirstAddressAndThenTriesEachOther(t *testing.T) {
	join := []string{"a:1", "b:1", "c:1"}
	for _, first := range join {
		conns := fakeNetwork{}
		m := New(Config{Lease: lease, First: first, Network: conns, Rand: newRand()})
		m.Discover(join, "")
		var tried []string
		for range join {
			m.Settle()
			tried = slices.AppendSeq(tried, maps.Keys(conns))
			m.Advance(m.Settle())
		}
		require.Equal(t, first, tried[0])
		require.ElementsMatch(t, join, tried)
	}
}

func TestAGuestTriesJoinBetweenTheSilentAddressesOfAnOldView(t *testing.T) {
	f := newFixture(t, "a:1")
	f.serve("a:1")
	old := &wire.View{ViewID: wire.ViewID{Epoch: 2}}
	for i := range 8 {
		old.Members = append(old.Members, wire.Member{Addr: fmt.Sprint("gone:", i)})
	}
	f.pool.dir.setView(old)
	f.Discover([]string{"new:1"}, "")

	var tried []string
	for last := f.pool.current; len(tried) < 2*len(old.Members)+2; f.stepTo(f.Settle()) {
		if s := f.pool.current; s != nil && s != last {
			last, tried = s, append(tried, s.link.host)
		}
	}
	for i := range tried[1:] {
		require.Contains(t, tried[i:i+2], "new:1", "the guest has tried %v", tried)
	}
	for _, m := range old.Members {
		require.Contains(t, tried, m.Addr)
	}
}
