package host

import (
	"context"
	"net/netip"
)

// A Caller is the node that calls a discovery function. One node is always the same Caller, by ==.
type Caller interface {
	// Addr returns the address that the node advertises now. A guest has none, and keeps nothing open between calls.
	Addr() netip.AddrPort

	// SetSite makes the node refuse those that have set another. It is called before anything that takes time,
	// since the node is about to dial the addresses that it remembers.
	SetSite(id uint64)

	// OnClose has f called before the node's Close returns, or at once if it is too late for that.
	OnClose(f func())
}

type callerKey struct{}

// WithCaller returns the context for a discovery function.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf returns what WithCaller put in ctx, or nil.
func CallerOf(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}
