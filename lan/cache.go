package lan

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// maxMissed is how many queries in a row a node may leave unanswered and still be listed, since packets get lost.
const maxMissed = 1

// A cache holds the nodes that an endpoint has heard of, and decides when the next query is due. It is safe for
// concurrent use.
type cache struct {
	mu      sync.Mutex
	backoff backoff
	missed  map[netip.AddrPort]int // missed counts, for each node, the queries since it was last heard.
}

// startQuery reports whether a query is due, and if so counts it as sent.
func (c *cache) startQuery(now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.backoff.take(now) {
		return false
	}
	maps.DeleteFunc(c.missed, func(_ netip.AddrPort, missed int) bool { return missed > maxMissed })
	for node := range c.missed {
		c.missed[node]++
	}
	return true
}

// add records that a node was heard. A node that announces a new address has probably left an old one, so the backoff
// restarts.
func (c *cache) add(node netip.AddrPort, announced bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, known := c.missed[node]
	if !known && len(c.missed) >= wire.MaxPeers {
		return
	}
	if c.missed == nil {
		c.missed = map[netip.AddrPort]int{}
	}
	c.missed[node] = 0
	if announced && !known {
		c.backoff.restart()
	}
}

func (c *cache) nodes() []netip.AddrPort {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(c.missed)), func(node netip.AddrPort) bool { return c.missed[node] > maxMissed })
}
