package transport

import (
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/peerlock/peerlock/internal/system"
)

// reviewsBeforeMove is how many reviews must pass after an address is first used before the node moves to it. The delay
// gives peers time to show that the advertised address works too.
const reviewsBeforeMove = 2

// An addressUse records which of the machine's addresses have carried an authenticated connection with a member on
// another machine. Nothing else distinguishes a useful address from that of a container bridge. It is safe for
// concurrent use.
type addressUse struct {
	mu         sync.Mutex
	reviews    map[netip.Addr]int // reviews counts, for each such address, the reviews since its first use.
	candidates []netip.Addr       // candidates is the result of openCandidates, as of the latest review.
}

// note records the local address of a connection with a member.
func (u *addressUse) note(c net.Conn) {
	near, remote := localEnd(c)
	if !remote || !system.Dialable(near) {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.reviews == nil {
		u.reviews = map[netip.Addr]int{}
	}
	if _, known := u.reviews[near]; !known {
		u.reviews[near] = 0
	}
}

// review returns the best address among ips that is in use, if there is one. It prefers a routable address to a
// link-local one. Among equals it prefers first, and then current.
func (u *addressUse) review(first, current netip.Addr, ips []netip.Addr) (best netip.Addr, found bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.reviews, func(ip netip.Addr, _ int) bool { return ip != first && !slices.Contains(ips, ip) })
	var used []netip.Addr
	for _, ip := range []netip.Addr{first, current} {
		if _, known := u.reviews[ip]; known && slices.Contains(ips, ip) {
			used = append(used, ip)
		}
	}
	for _, ip := range slices.SortedFunc(slices.Values(ips), netip.Addr.Compare) {
		if count, known := u.reviews[ip]; known {
			if u.reviews[ip] = min(count+1, reviewsBeforeMove); u.reviews[ip] == reviewsBeforeMove {
				used = append(used, ip)
			}
		}
	}
	if i := slices.IndexFunc(used, netip.Addr.IsGlobalUnicast); i >= 0 {
		u.candidates = nil
		return used[i], true
	}
	u.candidates = slices.DeleteFunc(slices.Clone(ips), func(ip netip.Addr) bool { return !system.Dialable(ip) })
	if len(used) > 0 {
		return used[0], true
	}
	return netip.Addr{}, false
}

// openCandidates implements system.Gossip's Candidates.
func (u *addressUse) openCandidates() []netip.Addr {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.candidates
}

// localEnd returns the local address of c, and whether its other end is on another machine.
func localEnd(c net.Conn) (ip netip.Addr, remote bool) {
	near, _ := netip.ParseAddrPort(c.LocalAddr().String())
	far, _ := netip.ParseAddrPort(c.RemoteAddr().String())
	return near.Addr(), !far.Addr().IsLoopback() && far.Addr() != near.Addr()
}
