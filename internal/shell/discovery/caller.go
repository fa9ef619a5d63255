package discovery

import (
	"net/netip"
	"sync"
)

// A caller is the host.Caller that Find gets.
type caller struct{ d *Discovery }

func (c caller) Addr() netip.AddrPort { return c.d.gossip().port.gossip.Addr }

func (c caller) Candidates() []netip.Addr { return c.d.cfg.Gossip.Candidates() }

func (c caller) SetSite(id uint64) { c.d.cfg.Gossip.SetSite(id) }

func (c caller) OnClose(f func()) { c.d.closers.OnClose(f) }

// closers holds what a discovery function wants done when its node closes. It is safe for concurrent use.
type closers struct {
	mu     sync.Mutex
	funcs  []func()
	closed bool
}

// OnClose is host.Caller's OnClose.
func (c *closers) OnClose(f func()) {
	c.mu.Lock()
	late := c.closed
	if !late {
		c.funcs = append(c.funcs, f)
	}
	c.mu.Unlock()
	if late {
		f()
	}
}

func (c *closers) close() {
	c.mu.Lock()
	c.closed = true
	funcs := c.funcs
	c.mu.Unlock()
	for _, f := range funcs {
		f()
	}
}
