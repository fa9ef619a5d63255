package discovery

import (
	"net/netip"
	"sync/atomic"
)

// A guestCaller is the system.Caller in the context of a guest's lookups.
type guestCaller struct {
	site *atomic.Uint64
	closers
}

func (*guestCaller) Addr() netip.AddrPort { return netip.AddrPort{} }

func (*guestCaller) Candidates() []netip.Addr { return nil }

func (c *guestCaller) SetSite(id uint64) { c.site.Store(id) }
