package discovery

import "net/netip"

// A caller is the host.Caller that Find gets.
type caller struct{ d *Discovery }

func (c caller) Addr() netip.AddrPort { return c.d.gossip().port.gossip.Addr }

func (c caller) SetSite(id uint64) { c.d.cfg.Gossip.SetSite(id) }

func (c caller) OnClose(f func()) {
	c.d.mu.Lock()
	late := c.d.closed
	if !late {
		c.d.closers = append(c.d.closers, f)
	}
	c.d.mu.Unlock()
	if late {
		f()
	}
}

func (d *Discovery) runClosers() {
	d.mu.Lock()
	d.closed = true
	closers := d.closers
	d.mu.Unlock()
	for _, f := range closers {
		f()
	}
}
