package discovery

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/peerlock/peerlock/internal/format/input"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
)

// A rosterReader calls Config.Roster in the background, one call at a time. It is safe for concurrent use.
type rosterReader struct {
	resolver
	list    func(context.Context) ([]string, error)
	report  func(number uint64, l wire.Listing)
	ctx     context.Context // ctx ends when discovery closes.
	workers *sync.WaitGroup

	mu         sync.Mutex
	cancelLast context.CancelFunc // cancelLast cancels the latest call of list.
	lastDone   chan struct{}      // lastDone is closed when the latest call of list has returned.
	stopped    bool
}

// stop makes later reads do nothing, so that the caller may wait for r.workers.
func (r *rosterReader) stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopped = true
}

// read cancels the previous read, and starts another.
func (r *rosterReader) read(number uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return
	}
	if r.cancelLast != nil {
		r.cancelLast()
	}
	ctx, cancel := context.WithTimeout(r.ctx, lookupTimeout)
	previous, done := r.lastDone, make(chan struct{})
	r.cancelLast, r.lastDone = cancel, done
	r.workers.Go(func() {
		defer cancel()
		if previous != nil {
			<-previous // Calls of the program's function must not overlap.
		}
		listing := r.listing(ctx)
		close(done)
		if r.ctx.Err() == nil {
			r.report(number, listing)
		}
	})
}

// listing calls Config.Roster, and adds the labels that it has set through its context.
func (r *rosterReader) listing(ctx context.Context) wire.Listing {
	call := &system.RosterCall{Life: r.ctx}
	addrs, err := r.addrs(system.WithRosterCall(ctx, call))
	if err != nil {
		return wire.Listing{Err: err}
	}
	listing := wire.Listing{Labels: map[string]string{}}
	for _, addr := range addrs {
		listing.Addrs = append(listing.Addrs, addr.String())
		if label := call.Label(addr.Addr()); label != "" {
			listing.Labels[addr.String()] = label
		}
	}
	return listing
}

// addrs returns the address of every instance. One bad entry fails the whole read, because the founders of a cluster
// would not wait for an instance that was left out.
func (r *rosterReader) addrs(ctx context.Context) ([]netip.AddrPort, error) {
	entries, err := r.list(ctx)
	if err != nil {
		return nil, err
	}
	var list []netip.AddrPort
	for _, entry := range input.List(entries...) {
		e, err := r.parse(entry)
		if err != nil {
			return nil, fmt.Errorf("its entry %w", err)
		}
		addrs, err := e.Resolve(ctx, r.network)
		if err != nil {
			return nil, fmt.Errorf("its entry %q does not resolve (%w); have Roster give IP addresses", entry, err)
		}
		if slices.ContainsFunc(addrs[1:], func(other netip.AddrPort) bool { return other.Addr().Is4() == addrs[0].Addr().Is4() }) {
			return nil, fmt.Errorf("its entry %q has several addresses, and DNS may be out of date; have Roster give one entry for each instance", entry)
		}
		list = append(list, addrs[0])
	}
	return list, nil
}
