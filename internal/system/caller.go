package system

import (
	"context"
	"net/netip"
)

// A Caller is the node that calls a discovery function. The Callers of one node compare equal with ==.
type Caller interface {
	// Addr returns the node's current advertised address. For a guest it returns the zero value.
	Addr() netip.AddrPort

	// Candidates returns the other addresses of the machine that a member would advertise if it reached its peers
	// through them. The list is empty if a setting fixes the member's address. It is also empty if the member has
	// reached a peer through a routable address that the machine still has.
	Candidates() []netip.Addr

	// SetSite makes the node refuse nodes that have set a different site. A discovery function must call it before any
	// slow work, because the node is about to dial the addresses that it remembers.
	SetSite(id uint64)

	// OnClose arranges for f to be called before the node's Close returns. If the node has already closed, OnClose
	// calls f at once.
	OnClose(f func())
}

type callerKey struct{}

// WithCaller returns a context that carries c, to be passed to a discovery function.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf returns what WithCaller put in ctx, or nil.
func CallerOf(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}
