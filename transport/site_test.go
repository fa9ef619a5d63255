package transport

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/wire"
)

func TestOnlyNodesOfTwoSitesRefuseEachOther(t *testing.T) {
	for sites, apart := range map[[2]uint64]bool{{7, 7}: false, {7, 0}: false, {0, 7}: false, {7, 8}: true} {
		simulate(t, func(t *testing.T, network *memnet.Network) {
			a, b, _, _ := pair(t, network)
			a.Gossip().SetSite(sites[0])
			b.Gossip().SetSite(sites[1])
			a.Send(addrB, control(1))
			synctest.Wait()
			a.Gossip().Send([]byte("probe"), netip.MustParseAddrPort(addrB))
			synctest.Wait()
			assert.Equal(t, apart, len(b.ballots.all()) == 0, "controls, at %v", sites)
			assert.Equal(t, apart, len(b.Gossip().Packets) == 0, "packets, at %v", sites)
			if faults := a.faults.all(); apart && assert.Len(t, faults, 1) {
				assert.Equal(t, wire.Foreign, faults[0].Kind)
				assert.Contains(t, faults[0].Detail, "another site")
			}
		})
	}
}

func TestSitesThatAreNamedLateAreComparedAllTheSame(t *testing.T) {
	for sites, apart := range map[[3]uint64]bool{{7, 7, 7}: false, {7, 7, 8}: true, {0, 7, 7}: false, {0, 7, 8}: true} {
		simulate(t, func(t *testing.T, network *memnet.Network) {
			a, b, _, _ := pair(t, network)
			exchange := func() {
				a.Send(addrB, control(1))
				b.Send(addrA, control(1))
				time.Sleep(time.Second)
			}
			b.Gossip().SetSite(sites[0])
			exchange()
			b.Gossip().SetSite(sites[1])
			a.Gossip().SetSite(sites[2])
			exchange() // These may be lost with the connections.
			exchange()
			for _, n := range []int{len(a.ballots.all()), len(b.ballots.all())} {
				assert.Positive(t, n)
				assert.Equal(t, apart, n == 1, "at %v", sites)
			}
		})
	}
}
