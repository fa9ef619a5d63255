package discovery

import (
	"net/netip"
	"sync"
)

// A memberCaller is the system.Caller in the context of Config.Find.
type memberCaller struct{ d *Discovery }

func (c memberCaller) Addr() netip.AddrPort { return c.d.gossip().port.gossip.Addr }

func (c memberCaller) Candidates() []netip.Addr { return c.d.cfg.Gossip.Candidates() }

func (c memberCaller) SetSite(id uint64) { c.d.cfg.Gossip.SetSite(id) }

func (c memberCaller) OnClose(f func()) { c.d.closers.OnClose(f) }

// closers holds the functions that a discovery function has registered with OnClose. It is safe for concurrent use.
type closers struct {
	mu     sync.Mutex
	funcs  []func()
	closed bool
}

// OnClose implements system.Caller.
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
