package system

import (
	"context"
	"net/netip"
	"sync"
)

// A RosterCall describes one call of Config.Roster by a member, whose safety depends on the answer. A guest's calls and
// all calls of Config.Discover only look for peers, so their contexts carry a [Caller] instead. A RosterCall is safe
// for concurrent use.
type RosterCall struct {
	// Life ends when the node closes. The function may keep a connection open until then.
	Life context.Context

	mu     sync.Mutex
	labels map[netip.Addr]string
}

// SetLabel records how the platform describes the instance at an address. The node's status shows the label if that
// instance does not answer.
func (c *RosterCall) SetLabel(addr netip.Addr, label string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.labels == nil {
		c.labels = map[netip.Addr]string{}
	}
	c.labels[addr.Unmap()] = label
}

// Label returns what SetLabel was given for an address, or "".
func (c *RosterCall) Label(addr netip.Addr) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.labels[addr.Unmap()]
}

type rosterCallKey struct{}

// WithRosterCall returns the context for a member's call of Config.Roster.
func WithRosterCall(ctx context.Context, c *RosterCall) context.Context {
	return context.WithValue(ctx, rosterCallKey{}, c)
}

// RosterCallOf returns what WithRosterCall put in ctx, or nil.
func RosterCallOf(ctx context.Context) *RosterCall {
	c, _ := ctx.Value(rosterCallKey{}).(*RosterCall)
	return c
}
