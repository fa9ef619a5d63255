package discovery

import (
	"net/netip"
	"sync/atomic"
)

// A guestCaller is the host.Caller that a guest's lookups get.
type guestCaller struct {
	site *atomic.Uint64
	closers
}

func (*guestCaller) Addr() netip.AddrPort { return netip.AddrPort{} }

func (*guestCaller) Candidates() []netip.Addr { return nil }

func (c *guestCaller) SetSite(id uint64) { c.site.Store(id) }
