package guest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/peerlock/peerlock/internal/wire"
)

// A directory knows the addresses at which a guest may reach a member.
//
// addrs has every address of join and of view. Its order is random, so that guests spread over the members (G1).
type directory struct {
	rand *rand.Rand
	join []string   // join has the addresses that Config.Join stands for.
	view *wire.View // view is the latest view that a host has sent, or nil.

	addrs  []string
	cursor int    // cursor counts the steps through addrs.
	first  string // first is the address that next is to return first. It is empty once that has happened.

	// proxy is the address to fall back on, or "" while no host has answered at an address other than its own (G5).
	proxy string
	// faults says why each address failed when it was last tried. An address at which a host has answered has no entry.
	faults map[string]wire.Fault
}

func newDirectory(first string, r *rand.Rand) *directory {
	return &directory{rand: r, first: first, faults: map[string]wire.Fault{}}
}

func (d *directory) setJoin(addrs []string) {
	if !slices.Equal(addrs, d.join) {
		d.join = addrs
		d.rebuild()
	}
}

// setView takes a view that is newer or of another cluster, and reports whether it did.
func (d *directory) setView(view *wire.View) bool {
	if old := d.view; old != nil && old.Cluster == view.Cluster && old.Epoch >= view.Epoch {
		return false
	}
	d.view = view
	d.rebuild()
	return true
}

func (d *directory) rebuild() {
	d.addrs = slices.Clone(d.join)
	for _, m := range d.members() {
		if !slices.Contains(d.addrs, m.Addr) {
			d.addrs = append(d.addrs, m.Addr)
		}
	}
	d.rand.Shuffle(len(d.addrs), func(i, j int) { d.addrs[i], d.addrs[j] = d.addrs[j], d.addrs[i] })
	maps.DeleteFunc(d.faults, func(addr string, _ wire.Fault) bool { return !slices.Contains(d.addrs, addr) })
}

func (d *directory) members() []wire.Member {
	if d.view == nil {
		return nil
	}
	return d.view.Members
}

// next returns each address in turn, for a new session. It skips avoid if there is another. There must be an address.
func (d *directory) next(avoid string) string {
	if i := slices.Index(d.addrs, d.first); i >= 0 {
		d.cursor, d.first = i, ""
	} else if d.cursor++; d.addrs[d.cursor%len(d.addrs)] == avoid {
		d.cursor++
	}
	return d.addrs[d.cursor%len(d.addrs)]
}

// afterSilence returns the address for a new session, when the last one has had no answer at silent. If only the view lists that
// address, all of the view's addresses may be out of date, and each would cost a timeout. So an address of join comes first (G1).
func (d *directory) afterSilence(silent string) string {
	if len(d.join) == 0 || slices.Contains(d.join, silent) {
		return d.next(silent)
	}
	return d.join[d.rand.IntN(len(d.join))]
}

// possibleSuccessor returns an address to which host may have handed a session off. Successive attempts go through all
// of them. It returns host if there is none.
func (d *directory) possibleSuccessor(host string, attempt int) string {
	proxies := d.proxies()
	others := slices.DeleteFunc(slices.Clone(d.addrs), func(addr string) bool { return addr == host || slices.Contains(proxies, addr) })
	if len(others) == 0 {
		return host
	}
	return others[attempt%len(others)]
}

// proxies returns the addresses of join that are no member's own. It returns none until a proxy has led to a host.
func (d *directory) proxies() []string {
	if d.proxy == "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(d.join), d.view.HasAddr)
}

// rotateProxy moves on from a proxy that has failed to the next one, if there is another.
func (d *directory) rotateProxy() {
	if proxies := d.proxies(); len(proxies) > 0 {
		d.proxy = proxies[(slices.Index(proxies, d.proxy)+1)%len(proxies)]
	}
}

// allFailed reports whether there are as many faults as addresses.
func (d *directory) allFailed() bool { return len(d.faults) >= len(d.addrs) }

// denial returns why the guest is turned away, if every address has failed and some member has refused it. Otherwise
// it returns "".
func (d *directory) denial() string {
	if !d.allFailed() {
		return ""
	}
	for _, addr := range slices.Backward(d.addrs) {
		if f := d.faults[addr]; f.Refusal() {
			return fmt.Sprintf("the member at %s turns this guest away: %s", addr, f.Detail)
		}
	}
	return ""
}

// peers describes each address to people, in sorted order.
func (d *directory) peers() (peers []wire.PeerReport) {
	for _, addr := range slices.Sorted(slices.Values(d.addrs)) {
		p := wire.PeerReport{Addr: addr, Problem: d.faults[addr].Detail}
		if i := slices.IndexFunc(d.members(), func(m wire.Member) bool { return m.Addr == addr }); i >= 0 {
			p.Name, p.Member = d.members()[i].Name, true
		}
		peers = append(peers, p)
	}
	return peers
}
