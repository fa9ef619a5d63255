package discovery_test

import (
	"context"
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/shell/discovery"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/testkit/bubble"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/wire"
)

func TestAListingCarriesWhatTheRosterSays(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		var call *system.RosterCall
		var failure error
		listings := make(chan wire.Listing)
		g := startGossiper(t, memnet.New(), 1, discovery.Config{
			Roster: func(ctx context.Context) ([]string, error) {
				call = system.RosterCallOf(ctx)
				call.SetLabel(netip.MustParseAddr("10.0.0.2"), "the second")
				call.SetLabel(netip.MustParseAddr("10.0.0.9"), "one that is not listed")
				return []string{"10.0.0.1", "10.0.0.2:8000"}, failure
			},
			Listed: func(_ uint64, l wire.Listing) { listings <- l },
		})
		g.ReadRoster(1)
		require.Equal(t, wire.Listing{
			Addrs: []string{"10.0.0.1:7946", "10.0.0.2:8000"}, Labels: map[string]string{"10.0.0.2:8000": "the second"},
		}, <-listings)

		failure = fmt.Errorf("deleted: %w", wire.ErrUnlisted)
		g.ReadRoster(2)
		require.Equal(t, wire.Listing{Err: failure}, <-listings)

		require.NoError(t, call.Life.Err())
		g.Close()
		require.Error(t, call.Life.Err())
	})
}
