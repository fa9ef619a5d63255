package lan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/netns"
)

func TestBoxesFindEachOtherAgainWhenAllHaveNewAddresses(t *testing.T) {
	t.Parallel()
	for family, format := range map[string]string{"IPv4": "10.%d.0.%%d/24", "IPv6": "fd00:%d::%%d/64"} {
		t.Run(family, func(t *testing.T) {
			t.Parallel()
			all := threePrograms(t, netns.New(t, ""), fmt.Sprintf(format, 1), spec{})
			for i, p := range all {
				p.Site, p.DataDir = []string{"site-7", " Site 7\r\n", `"SITE_7"`}[i], t.TempDir()
			}
			all[2].Bind = ":7000"
			start(all...)
			require.NoError(t, awaitCluster(timeout, all...))

			renumber := func(subnet int) {
				for i, p := range all {
					p.SetAddr(fmt.Sprintf(fmt.Sprintf(format, subnet), i+1))
				}
			}
			before := all[0].command("").Addr
			renumber(2)
			time.Sleep(2 * time.Second) // The old leases run out.
			require.NoError(t, awaitCluster(timeout, all...), "while running")
			assert.NotEqual(t, before, all[0].command("").Addr)

			for _, p := range all {
				p.kill()
			}
			renumber(3)
			start(all...)
			require.NoError(t, awaitCluster(timeout, all...), "after a restart")
		})
	}
}

func TestTwoSitesWithOneSecretStayApartWhenTheySwapAddresses(t *testing.T) {
	t.Parallel()
	network := netns.New(t, "")
	seven := threePrograms(t, network, "10.0.7.%d/16", spec{Name: "7", Site: "site-7"})
	eight := threePrograms(t, network, "10.0.8.%d/16", spec{Name: "8", Site: "site-8"})
	all := slices.Concat(seven, eight)
	for _, p := range all {
		p.DataDir = t.TempDir()
	}
	apart := func(when string) {
		time.Sleep(2 * time.Second) // Old leases run out.
		for _, p := range all {     // One peer is enough for a lease, so the other may be heard later.
			require.Eventually(t, func() bool { return p.command("").Heard == 2 }, timeout, 100*time.Millisecond, "%s %s", p.Name, when)
		}
		require.NoError(t, awaitCluster(timeout, seven...), when)
		require.NoError(t, awaitCluster(timeout, eight...), when)
	}
	swap := func(ofSeven, ofEight int) {
		for i := range seven {
			seven[i].SetAddr(fmt.Sprintf("10.0.%d.%d/16", ofSeven, i+1))
			eight[i].SetAddr(fmt.Sprintf("10.0.%d.%d/16", ofEight, i+1))
		}
	}
	start(all...)
	apart("at first")
	swap(8, 7)
	apart("while running")
	for _, p := range all {
		p.kill()
	}
	swap(7, 8)
	start(all...)
	apart("after a restart")
}

func TestAnswersAreNoRosterAndEndWithTheNode(t *testing.T) {
	t.Parallel()
	all := threePrograms(t, netns.New(t, ""), "10.0.0.%d/24", spec{Site: "site-7"})
	a := all[0]
	start(all[:2]...)
	require.Eventually(t, func() bool { return strings.Contains(a.command("").Why, "2 of 3") }, timeout, 100*time.Millisecond)
	assert.Greater(t, a.command("garbage").Sockets, 1)
	time.Sleep(time.Second)
	assert.Empty(t, a.command("").Members)
	assert.Zero(t, a.command("close").Sockets)
}

func TestAPortThatIsTakenIsNamed(t *testing.T) {
	t.Parallel()
	a := &program{Box: netns.New(t, "").Box("10.0.0.1/24"), spec: spec{Name: "a", Site: "site-7", PortTaken: true}, t: t}
	start(a)
	require.Eventually(t, func() bool { return strings.Contains(a.command("").Why, "port 5353") }, timeout, 100*time.Millisecond)
}

func TestNodesOnOneBoxFindEachOther(t *testing.T) {
	t.Parallel()
	box := netns.New(t, "").Box("10.0.0.1/24")
	var all []*program
	for _, name := range []string{"a", "b", "c"} {
		all = append(all, &program{Box: box, spec: spec{Name: name, Site: "site-7", Bind: ":0"}, t: t})
	}
	start(all...)
	require.NoError(t, awaitCluster(timeout, all...))
}

func TestAGuestFindsTheMembersOfItsSite(t *testing.T) {
	t.Parallel()
	network := netns.New(t, "")
	members := threePrograms(t, network, "10.0.0.%d/24", spec{Site: "site-7", AllowGuests: true})
	guest := &program{Box: network.Box("10.0.0.8/24"), spec: spec{Name: "guest", Site: "Site 7", Guest: true}, t: t}
	stranger := &program{Box: network.Box("10.0.0.9/24"), spec: spec{Name: "stranger", Site: "site-8", Guest: true}, t: t}
	start(append(members, stranger, guest)...)
	require.Eventually(t, func() bool { return guest.command("").Holding }, timeout, 100*time.Millisecond)
	assert.Equal(t, []string{"a", "b", "c"}, guest.command("").Members)
	assert.Empty(t, stranger.command("").Members)
	assert.Zero(t, guest.command("close").Sockets)
}

func TestANodeBacksOffAndLeavesUnicastToAvahi(t *testing.T) {
	t.Parallel()
	a := &program{Box: netns.New(t, "").Box("10.0.0.1/24"), spec: spec{Name: "a", Site: "site-7", Avahi: true}, t: t}
	began := time.Now()
	start(a)
	require.Eventually(t, func() bool { return a.command("").Queries >= 3 }, timeout, 50*time.Millisecond)
	assert.GreaterOrEqual(t, time.Since(began), 3*time.Second, "the gaps are a second and two")
	for range 20 {
		a.command("unicast")
	}
	require.Eventually(t, func() bool { return a.command("").Unicast == 20 }, timeout, 50*time.Millisecond)
}

func TestBoxesMoveToTheAddressThatDHCPGivesLate(t *testing.T) {
	t.Parallel()
	bridge := func(p *program, _ int) {
		p.IP("addr flush dev eth0 scope global", "link add docker0 up type bridge", "addr add 172.17.0.1/16 dev docker0",
			"link add c0 up master docker0 type veth peer name c1", "link set c1 up")
	}
	linkLocal := func(p *program, i int) { p.SetAddr(fmt.Sprintf("169.254.0.%d/16", i+1)) }
	for name, c := range map[string]struct {
		boot func(*program, int)
		late int
	}{
		"one has a bridge": {bridge, 1}, "all have the same bridge": {bridge, 3},
		"one is link-local": {linkLocal, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := threePrograms(t, netns.New(t, ""), "10.0.0.%d/24", spec{Site: "site-7"})
			for i, p := range all[:c.late] {
				c.boot(p, i)
			}
			time.Sleep(1500 * time.Millisecond) // Linux takes up to a second to mark a link as running.
			start(all...)
			for i, p := range all[:c.late] {
				require.NotContains(t, p.command("").Addr, "10.0.0.")
				p.IP(fmt.Sprintf("addr add 10.0.0.%d/24 dev eth0", i+1))
			}
			require.NoError(t, awaitCluster(timeout, all...))
			for i, p := range all {
				assert.Equal(t, fmt.Sprintf("10.0.0.%d:7946", i+1), p.command("").Addr)
			}
		})
	}
}

func TestAGuestHearsMembersAnnounceThemselves(t *testing.T) {
	t.Parallel()
	network := netns.New(t, "")
	members := threePrograms(t, network, "10.0.0.%d/24", spec{Site: "site-7", AllowGuests: true})
	guest := &program{Box: network.Box("10.0.0.8/24"), spec: spec{Name: "guest", Site: "site-7", Guest: true}, t: t}
	for _, p := range members {
		p.IP("rule add to 10.0.0.8 ipproto udp blackhole") // No answer reaches the guest, as if it had not asked.
	}
	start(guest)
	require.Eventually(t, func() bool { return guest.command("").Sockets == 2 }, timeout, 50*time.Millisecond)
	start(members...)
	require.Eventually(t, func() bool { return guest.command("").Holding }, timeout, 100*time.Millisecond)
}
