package transport

import (
	"net/netip"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/peerlock/peerlock/internal/rig/memnet"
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

func TestASiteThatIsNamedLateEndsTheConnectionsWithAnother(t *testing.T) {
	for late, apart := range map[uint64]bool{7: false, 8: true} {
		simulate(t, func(t *testing.T, network *memnet.Network) {
			a, b, _, _ := pair(t, network)
			exchange := func(n uint64) {
				a.Send(addrB, control(n))
				b.Send(addrA, control(n))
				synctest.Wait()
			}
			b.Gossip().SetSite(7)
			exchange(1)
			a.Gossip().SetSite(late)
			exchange(2)
			want := 2
			if apart {
				want = 1
			}
			assert.Len(t, a.ballots.all(), want, "as the one who answered, at %d", late)
			assert.Len(t, b.ballots.all(), want, "as the caller, at %d", late)
		})
	}
}
