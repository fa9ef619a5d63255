package discovery

import (
	"cmp"
	"context"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/testkit/bubble"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
)

// hangingDNS never answers for the name "hangs".
type hangingDNS struct{ system.Network }

func (n hangingDNS) Resolve(ctx context.Context, name string) ([]netip.Addr, error) {
	if name == "hangs" {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return n.Network.Resolve(ctx, name)
}

func TestANodeTakesTheEntryOfJoinThatIsItsOwn(t *testing.T) {
	long := strings.Repeat("long.", 30) + "example"
	for name, c := range map[string]struct {
		join           string
		expect         int
		bind, hostname string
		want           string
		takes          time.Duration
	}{
		"three hosts":              {join: "box2 box1 box3", expect: 3, want: "box1"},
		"however it is typed":      {join: "box2 BOX1.:7946 box3", expect: 3, want: "box1"},
		"the others are unknown":   {join: "gone box1 lost", expect: 3, want: "box1"},
		"both IP versions":         {join: "dual box2 box3", expect: 3, want: "dual"},
		"bound to its address":     {join: "box1 box2 box3", expect: 3, bind: "10.0.0.1:7946", want: "box1"},
		"another port":             {join: "box1 box2 box3", expect: 3, bind: "0.0.0.0:7000", want: "box1:7000"},
		"Debian":                   {join: "debian box2 box3", expect: 3, hostname: "Debian.example", want: "debian"},
		"a clone of Debian":        {join: "debian box1 box3", expect: 3, hostname: "debian", want: "box1"},
		"DNS hangs for a later":    {join: "box1 hangs box3", expect: 3, want: "box1"},
		"DNS hangs for an earlier": {join: "hangs box1 box3", expect: 3, want: "box1", takes: namingTimeout},
		"DNS hangs for this node":  {join: "hangs box2 box3", expect: 3, takes: namingTimeout},

		"no Expect":                      {join: "box1 box2 box3"},
		"too few entries":                {join: "box1 box2", expect: 3},
		"an entry twice":                 {join: "box1 box2 Box2:7946", expect: 3},
		"a lone entry":                   {join: "box1", expect: 1},
		"a service":                      {join: "service box2 box3", expect: 3},
		"a neighbour's port":             {join: "box1:7000 box2 box3", expect: 3},
		"an address":                     {join: "10.0.0.1 box2 box3", expect: 3},
		"localhost":                      {join: "localhost box2 box3", expect: 3, hostname: "localhost"},
		"loopback under another name":    {join: "debian box2 box3", expect: 3, hostname: "other"},
		"an address that others have":    {join: "bridge box2 box3", expect: 3},
		"a neighbour may have the entry": {join: "debian box2 box3", expect: 3, bind: "10.0.0.1:7946", hostname: "debian"},
		"too long for a name":            {join: long + " box2 box3", expect: 3},
	} {
		t.Run(name, func(t *testing.T) {
			bubble.Test(t, func(t *testing.T) {
				n := memnet.New()
				for name, ips := range map[string]string{
					"box1": "10.0.0.1", "box2": "10.0.0.2", "box3": "10.0.0.3", "dual": "10.0.0.1 fd00::1", long: "10.0.0.1",
					"service": "10.0.0.1 10.0.0.2", "debian": "127.0.1.1", "localhost": "127.0.0.1", "bridge": "172.17.0.1",
				} {
					n.SetName(name, strings.Fields(ips)...)
				}
				bound := netip.MustParseAddrPort(cmp.Or(c.bind, "0.0.0.0:7946"))
				g := system.Gossip{
					Addr: netip.AddrPortFrom(netip.MustParseAddr("10.0.0.1"), bound.Port()), Bound: bound,
					Network: hangingDNS{n.Host("10.0.0.1", "fd00::1", "172.17.0.1")},
				}
				began := time.Now()
				assert.Equal(t, c.want, nameInJoin(g, strings.Fields(c.join), bound.Port(), c.expect, c.hostname))
				assert.Equal(t, c.takes, time.Since(began))
			})
		})
	}
}
