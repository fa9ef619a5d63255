package guest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

func TestADirectoryHasJoinAndTheLatestView(t *testing.T) {
	d := newDirectory("", newRand())
	d.setJoin([]string{"a:1", "proxy:1"})
	require.True(t, d.setView(threeMembers))
	require.ElementsMatch(t, []string{"a:1", "b:1", "c:1", "proxy:1"}, d.addrs)
	d.faults["b:1"] = wire.Fault{}

	require.False(t, d.setView(&wire.View{ViewID: threeMembers.ViewID}))
	require.True(t, d.setView(&wire.View{ViewID: wire.ViewID{Cluster: 2}}), "a new cluster counts its views from the start")
	require.ElementsMatch(t, []string{"a:1", "proxy:1"}, d.addrs)
	require.Empty(t, d.faults)
}

func TestNextAvoidsAnAddressOnlyIfThereIsAnother(t *testing.T) {
	d := newDirectory("", newRand())
	d.setJoin([]string{"a:1"})
	require.Equal(t, "a:1", d.next("a:1"))
	d.setJoin([]string{"a:1", "b:1"})
	for range 3 {
		require.Equal(t, "b:1", d.next("a:1"))
	}
}

func TestAGuestIsDeniedOnlyWhenEveryAddressHasFailedAndOneRefuses(t *testing.T) {
	d := newDirectory("", newRand())
	d.setJoin([]string{"a:1", "b:1"})
	d.faults["a:1"] = wire.Fault{Kind: wire.Refused, Detail: "full"}
	require.Empty(t, d.denial())
	d.faults["b:1"] = wire.Fault{}
	require.Equal(t, "the member at a:1 turns this guest away: full", d.denial())
	d.faults["a:1"] = wire.Fault{}
	require.Empty(t, d.denial())
}
