package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// A platform runs instances and lists them, as Kubernetes does with pods. An instance is listed from some time after
// its start until some time after its death. Processes may restart within an instance.
type platform struct {
	instances []*instance
	reads     int

	lag        time.Duration // lag is the longest time by which the list is behind.
	late       int           // late delays one answer in this many by leases. Zero delays none.
	duplicates int           // duplicates repeats one answer in this many, as late as any answer could come.
	down       bool          // down makes reads fail, at once or after a long time.

	distort func([]string) []string // distort, if not nil, changes the list as a wrong Roster would.
}

type instance struct {
	addr    string
	listed  bool
	revoked bool // revoked says that the instance has been removed, and that the platform tells it nothing else.
}

var (
	errRefused  = errors.New("403 Forbidden")
	errTimeout  = errors.New("context deadline exceeded")
	errRevoked  = fmt.Errorf("401 Unauthorized: %w", wire.ErrUnlisted)
	errNotFound = errors.New("this instance is not listed yet")
)

// enlist gives a starting node an instance, unless it has one at its address.
func (n *node) enlist() {
	w := n.w
	if !w.rostered || n.instance != nil && n.instance.addr == n.addr {
		return
	}
	n.delist()
	in := &instance{addr: n.addr}
	n.instance, w.platform.instances = in, append(w.platform.instances, in)
	w.after(w.upTo(w.platform.lag), func() { in.listed = true })
}

// delist removes the instance of a node that is down.
func (n *node) delist() {
	pl, gone := &n.w.platform, n.instance
	n.instance = nil
	n.w.after(n.w.upTo(pl.lag), func() {
		pl.instances = slices.DeleteFunc(pl.instances, func(in *instance) bool { return in == gone })
	})
}

// destroy kills a node's instance. The next one has another name and address, and no memory.
func destroy(w *world, n *node) {
	n.crash()
	n.delist()
	w.rename(n)
}

// readRoster takes the list at one instant, and answers at a later one.
func (p *process) readRoster(read uint64) {
	w, own := p.w, p.instance
	w.platform.reads++
	delay := func() time.Duration {
		if w.oneIn(w.platform.late) {
			return w.upTo(pick(w.rand, 1, time.Duration(8)) * w.lease)
		}
		return w.upTo(w.latency)
	}
	w.after(pick(w.rand, w.upTo(w.latency), delay()), func() {
		addrs, err := w.platform.list(own)
		wait := delay()
		if w.platform.down {
			if addrs, err = nil, errRefused; w.oneIn(2) {
				wait, err = 2*w.lease, errTimeout
			}
		}
		answer := func() {
			w.logf(p.node, "has read %d of the roster: %v, %v", read, addrs[:min(len(addrs), 2*w.size)], err)
			p.members.Listed(p.clock(), read, wire.Listing{Addrs: addrs, Err: err})
			p.stepMembers()
		}
		p.later(wait, answer)
		if w.oneIn(w.platform.duplicates) {
			p.later(wait+w.upTo(8*w.lease), answer)
		}
	})
}

// list returns the listed addresses. It fails for an unlisted instance that has the address of a dead, listed one, so
// that the asker does not mistake that entry for its own.
func (pl *platform) list(asker *instance) (addrs []string, err error) {
	if asker.revoked {
		return nil, errRevoked
	}
	for _, in := range pl.instances {
		if in.listed {
			addrs = append(addrs, in.addr)
		}
	}
	if !asker.listed && slices.Contains(addrs, asker.addr) {
		return nil, errNotFound
	}
	if pl.distort != nil {
		addrs = pl.distort(addrs)
	}
	return addrs, nil
}

// varyPlatform changes how well the platform works.
func varyPlatform(w *world, _ *node) {
	pl := &w.platform
	pl.lag, pl.late, pl.down = pick(w.rand, 0, w.lease/4, 4*w.lease), pick(w.rand, 0, 1, 3), w.oneIn(4)
	w.logf(nil, "the platform lags by %v, is late 1 in %d, is down: %v", pl.lag, pl.late, pl.down)
}

func (pl *platform) repair() { pl.lag, pl.late, pl.down, pl.distort = 0, 0, false, nil }
