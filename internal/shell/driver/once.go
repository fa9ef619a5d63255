package driver

import (
	"context"
	"math/rand/v2"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// A OnceCall is one call of Once, which may take several requests. Each request after the first gets the window of
// the earlier ones again. It is not safe for concurrent use.
type OnceCall struct {
	caller uint64 // caller is the call's random id. It is zero until the first request.
	made   wire.Time
}

type onceCallKey struct{}

// WithOnceCall returns a context under which successive calls of Once on one node count as one call. It is for a
// caller that may lose its hold before it has begun its job.
func WithOnceCall(ctx context.Context) context.Context {
	return context.WithValue(ctx, onceCallKey{}, &OnceCall{})
}

// OnceCallOf returns the call that a context continues, or a new one.
func OnceCallOf(ctx context.Context) *OnceCall {
	if call, ok := ctx.Value(onceCallKey{}).(*OnceCall); ok {
		return call
	}
	return &OnceCall{}
}

// Begun reports whether the call has made a request. A nil call has not.
func (c *OnceCall) Begun() bool { return c != nil && c.caller != 0 }

// Complete makes spec the next request of the call.
func (c *OnceCall) Complete(spec *locks.Spec, now wire.Time) {
	if spec.Again = c.Begun(); !spec.Again {
		c.caller, c.made = max(rand.Uint64(), 1), now
	}
	spec.Caller, spec.Elapsed = c.caller, now-c.made
}
