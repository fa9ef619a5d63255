package transport

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/wire"
)

func TestWhenTheMachinesAddressesChange(t *testing.T) {
	type step struct{ has, advertises, lost string }
	for name, c := range map[string]struct {
		cfg   Config
		steps []step
	}{
		"it moves twice":     {Config{}, []step{{ipB, addrB, ""}, {ipC, ipC + ":7946", ""}}},
		"it keeps its port":  {Config{Advertise: ":80"}, []step{{ipB, ipB + ":80", ""}}},
		"it gains another":   {Config{}, []step{{ipB + " " + ipA, addrA, ""}, {ipB, addrB, ""}, {ipC + " " + ipB, addrB, ""}}},
		"it is offline":      {Config{}, []step{{"", addrA, "check its network"}, {ipA, addrA, ""}}},
		"only IPv6 is left":  {Config{}, []step{{"fd00::1", addrA, "check its network"}, {"fd00::1 " + ipB, addrB, ""}}},
		"it has a choice":    {Config{}, []step{{ipB + " " + ipC, addrA, "set Advertise"}}},
		"a bridge stands in": {Config{}, []step{{"172.17.0.1", "172.17.0.1:7946", ""}, {"172.17.0.1 " + ipA, addrA, ""}}},
		"Advertise is gone":  {Config{Advertise: ipA}, []step{{ipB, addrA, "10.0.0.1 that Advertise gives"}, {ipA, addrA, ""}}},
		"Bind is gone":       {Config{Bind: ipA}, []step{{ipB, addrA, "10.0.0.1 that Bind gives"}}},
		"behind NAT":         {Config{Advertise: "192.0.2.1"}, []step{{ipB, "192.0.2.1:7946", ""}}},
		"bound behind NAT":   {Config{Bind: ipA, Advertise: "192.0.2.1"}, []step{{ipB, "192.0.2.1:7946", "that Bind gives"}}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, network *memnet.Network) {
				machine := network.Host(ipA)
				n := start(t, machine, withSecret(c.cfg))
				for _, s := range c.steps {
					machine.SetAddrs(strings.Fields(s.has)...)
					addr, err := n.Gossip().Relocate()
					assert.Equal(t, s.advertises, addr.String())
					assert.Equal(t, s.advertises, n.Addr())
					if s.lost == "" {
						assert.NoError(t, err)
					} else {
						assert.ErrorContains(t, err, s.lost)
					}
				}
			})
		})
	}
}

func TestAHostNameThatStandsForLoopbackStaysOnItsMachine(t *testing.T) {
	const warning = "only nodes on this machine can join"
	for setting, cfg := range map[string]Config{"Advertise": {Advertise: "debian"}, "Bind": {Bind: "debian"}} {
		simulate(t, func(t *testing.T, network *memnet.Network) {
			network.SetName("debian", "127.0.1.1")
			machine := network.Host(ipA)
			a := start(t, machine, withSecret(cfg))
			require.Equal(t, 1, a.logs.FilterMessage(warning).Len())
			for _, bind := range []string{"localhost:1", ipA + ":2"} {
				beside := start(t, machine, withSecret(Config{Bind: bind}))
				assert.Zero(t, beside.logs.FilterMessage(warning).Len())
				requireVerdict(t, a, beside, 0, "")
			}
			b := start(t, network.Host(ipB), withSecret(Config{}))
			requireVerdict(t, a, b, wire.Refused, setting+` "debian" stands for 127.0.1.1`)

			_, err := b.Gossip().Dial(t.Context(), addrA)
			assert.Error(t, err, "gossip would spread the address")
			if setting == "Advertise" {
				assert.Equal(t, 1, a.logs.FilterMessage("refused an inbound connection").Len())
				client, err := Dial(t.Context(), withSecret(Config{Network: network.Host(ipC)}), addrA)
				require.NoError(t, err, "a client is never called back")
				assert.NoError(t, client.Close())
			}
		})
	}
}

func TestANodeMovesToTheAddressByWhichItReachesItsPeers(t *testing.T) {
	const bridge, linkLocal = "172.17.0.1", "169.254.0.1"
	// A machine dials from the first of its addresses. A step says who then connects, if anybody.
	type step struct{ has, event, advertises string }
	for name, c := range map[string]struct {
		cfg   Config
		boot  string
		steps []step
	}{
		"from a bridge":        {Config{}, bridge, []step{{ipA + " " + bridge, "", bridge}, {ipA + " " + bridge, "it dials", ipA}}},
		"when it is dialled":   {Config{}, bridge, []step{{ipA + " " + bridge, "a peer dials", ipA}}},
		"from link-local":      {Config{}, linkLocal, []step{{linkLocal, "it dials", linkLocal}, {ipA + " " + linkLocal, "it dials", ipA}}},
		"to link-local":        {Config{}, bridge, []step{{linkLocal + " " + bridge, "it dials", linkLocal}}},
		"from IPv6":            {Config{}, "fd00::1", []step{{ipA + " fd00::1", "it dials", ipA}}},
		"among several":        {Config{}, ipC, []step{{ipA + " " + bridge, "it dials", ipA}}},
		"to the next lease":    {Config{}, bridge, []step{{ipA + " " + bridge, "it dials", ipA}, {ipC + " " + bridge, "it dials", ipC}}},
		"not if its own works": {Config{}, ipA, []step{{ipA, "it dials", ipA}, {ipC + " " + ipA, "it dials", ipA}}},
		"not for a client":     {Config{}, bridge, []step{{ipA + " " + bridge, "a client dials", bridge}}},
		"not for a stranger":   {Config{}, bridge, []step{{ipA + " " + bridge, "a stranger dials", bridge}}},
		"not from Advertise":   {Config{Advertise: bridge}, bridge, []step{{ipA + " " + bridge, "it dials", bridge}}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, network *memnet.Network) {
				machine := network.Host(c.boot)
				n, peer := start(t, machine, withSecret(c.cfg)), start(t, network.Host(ipB), withSecret(Config{}))
				for _, s := range c.steps {
					machine.SetAddrs(strings.Fields(s.has)...)
					var conn io.Closer
					var err error
					switch s.event {
					case "it dials":
						conn, err = n.Gossip().Dial(t.Context(), addrB)
					case "a peer dials":
						conn, err = peer.Gossip().Dial(t.Context(), addrA)
					case "a client dials":
						conn, err = Dial(t.Context(), withSecret(Config{Network: network.Host(ipC)}), addrA)
					case "a stranger dials":
						_, refused := start(t, network.Host(ipC), Config{Secret: otherSecret}).Gossip().Dial(t.Context(), addrA)
						require.Error(t, refused)
					}
					require.NoError(t, err)
					if conn != nil {
						require.NoError(t, conn.Close())
					}
					for range reviewsBeforeMove {
						_, err = n.Gossip().Relocate()
					}
					require.NoError(t, err)
					assert.Equal(t, s.advertises+":7946", n.Addr())
					mayMove := c.cfg.Advertise == "" && (s.advertises == bridge || s.advertises == linkLocal)
					assert.Equal(t, mayMove, len(n.Gossip().Candidates()) > 0)
				}
			})
		})
	}
}
