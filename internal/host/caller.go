package host

import (
	"context"
	"net/netip"
)

// A Caller is the node that calls a discovery function. One node is always the same Caller, by ==.
type Caller interface {
	// Addr returns the address that the node advertises now. A guest has none.
	Addr() netip.AddrPort

	// Candidates returns the machine's addresses to which a member would move if it reached its peers by them.
	// There are none if a setting names its address, or if it has reached a peer by a routable one that it still has.
	Candidates() []netip.Addr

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
