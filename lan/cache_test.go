package lan

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

// queries calls c at each step for a while, and returns when it asked.
func queries(c *cache, from, step, lasts time.Duration) (asked []time.Duration) {
	for at := from; at < from+lasts; at += step {
		if c.startQuery(time.Unix(0, int64(at))) {
			asked = append(asked, at)
		}
	}
	return asked
}

func TestQueriesBackOffFromASecondToAnHour(t *testing.T) {
	const s = time.Second
	assert.Equal(t, []time.Duration{0, s, 3 * s, 7 * s, 15 * s, 31 * s}, queries(new(cache), 0, 50*time.Millisecond, time.Minute))
	for _, step := range []time.Duration{700 * time.Millisecond, 5 * s} {
		asked := queries(new(cache), 0, step, 6*time.Hour)
		least := s
		for i := 1; i < len(asked); i++ {
			gap := asked[i] - asked[i-1]
			require.GreaterOrEqual(t, gap, least)
			require.Less(t, gap, least+step)
			least = min(2*gap, time.Hour)
		}
		assert.Equal(t, time.Hour, least)
	}
}

func TestANewAddressThatIsAnnouncedReplacesTheOld(t *testing.T) {
	const s = time.Second
	old, moved := netip.MustParseAddrPort("10.0.0.1:7946"), netip.MustParseAddrPort("10.0.0.2:7946")
	var c cache
	queries(&c, 0, s, 128*s)
	c.add(old, false)
	c.add(old, true)
	assert.Empty(t, queries(&c, 128*s, s, 10*s), "neither an answer nor a known address is news")
	assert.Equal(t, []netip.AddrPort{old}, c.nodes(), "an answer counts between queries")

	c.add(moved, true)
	assert.Len(t, queries(&c, 138*s, s, s), 1)
	assert.ElementsMatch(t, []netip.AddrPort{old, moved}, c.nodes(), "one packet may be lost")
	c.add(moved, false)
	assert.Len(t, queries(&c, 139*s, s, s), 1)
	assert.Equal(t, []netip.AddrPort{moved}, c.nodes())
}

func TestManyAnnouncementsCostAQueryASecondAndBoundedMemory(t *testing.T) {
	var c cache
	asked := 0
	for i := range 10_000 {
		c.add(netip.AddrPortFrom(netip.MustParseAddr("10.0.0.1"), uint16(i+1)), true)
		asked += len(queries(&c, time.Duration(i)*time.Millisecond, time.Millisecond, time.Millisecond))
		require.LessOrEqual(t, len(c.missed), wire.MaxPeers)
	}
	assert.LessOrEqual(t, asked, 10)
}
