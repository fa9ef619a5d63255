package transport

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

// A peer holds the two writers for one address, and the queue of controls for it.
type peer struct {
	controls, batches *writer
	forget            context.CancelFunc
	foreign           atomic.Bool           // foreign is true if the latest dial reached another cluster or site.
	route             atomic.Pointer[Route] // route is from the latest connection for controls, and nil before the first.

	mu    sync.Mutex
	queue []wire.Control
}

func (t *Transport) startPeer(addr string) *peer {
	life, forget := context.WithCancel(t.life)
	p := &peer{forget: forget}

	p.controls = newWriter(t, addr, pb.Peer_Controls_FullMethodName)
	var sent codec.Controls
	p.controls.next = func(f *frame, fresh bool) bool {
		if fresh {
			sent = codec.Controls{}
		}
		c, ok := p.pop()
		if ok {
			f.data = sent.Encode(c)
		}
		return ok
	}
	p.controls.failed = func(f wire.Fault) {
		p.clear() // The queued controls would be stale on arrival.
		p.foreign.Store(f.Kind == wire.Foreign)
		t.handlers.Fault(addr, f)
	}
	p.controls.met = func(route Route) {
		p.route.Store(&route)
		p.foreign.Store(false)
		if t.handlers.Met != nil {
			t.handlers.Met(addr)
		}
	}

	p.batches = newWriter(t, addr, pb.Peer_Batches_FullMethodName)
	p.batches.next = func(f *frame, fresh bool) bool {
		b, ok := t.handlers.Pull(addr, fresh)
		if ok {
			f.data = codec.AppendBatch(f.data[:0], b)
		}
		return ok
	}
	p.batches.failed = func(wire.Fault) {}

	t.writers.Go(func() { p.controls.run(life) })
	t.writers.Go(func() { p.batches.run(life) })
	return p
}

func (p *peer) push(c wire.Control) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) == maxControls {
		p.queue = slices.Delete(p.queue, 0, 1)
	}
	p.queue = append(p.queue, c)
}

func (p *peer) pop() (wire.Control, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) == 0 {
		return wire.Control{}, false
	}
	c := p.queue[0]
	p.queue = slices.Delete(p.queue, 0, 1)
	return c, true
}

func (p *peer) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queue = nil
}
