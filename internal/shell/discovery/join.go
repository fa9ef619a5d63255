package discovery

import (
	"errors"
	"slices"

	"github.com/peerlock/peerlock/internal/system"
)

// join exchanges member lists with addr until gossip knows that address, or the address is no longer wanted.
// After the first successful exchange it always makes another. Nodes that join at the same time do not see each other
// in the first exchange, and gossip cannot tell them later if UDP is blocked.
func (d *Discovery) join(addr string) {
	exchanges := 0
	for pause := firstPause; ; pause *= 2 {
		switch err := d.gossip().pushPull(addr); {
		case err == nil:
			exchanges++
			pause = min(pause, d.stretch(maxPause))
			if exchanges == 1 {
				pause = firstPause
			}
		case errors.Is(err, system.ErrSelf):
			pause = min(pause, maxPauseSelf)
		case d.alone():
			pause = min(pause, d.stretch(maxPauseAlone))
		default:
			pause = min(pause, d.stretch(maxPauseUnreachable))
		}
		if !d.sleep(pause) {
			return
		}
		if exchanges == 1 {
			exchanges++
		} else if d.finishJoin(addr) {
			return
		}
	}
}

// finishJoin reports whether the join of addr may stop. If so, it removes addr from d.joining.
func (d *Discovery) finishJoin(addr string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.missingFromGossip(addr) && (slices.Contains(d.tracked, addr) || slices.Contains(d.joinAddrs(), addr)) {
		return false
	}
	delete(d.joining, addr)
	return true
}

// missingFromGossip reports whether addr is neither this node nor a node that gossip considers alive.
// The caller holds d.mu.
func (d *Discovery) missingFromGossip(addr string) bool { return addr != d.run.self && !d.alive[addr] }
