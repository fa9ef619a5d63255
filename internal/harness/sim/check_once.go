package sim

import (
	"slices"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/core/windows"
	"github.com/peerlock/peerlock/internal/wire"
)

// A onceChecker checks the contract of Once: a window is granted once, and a refusal means that someone was granted it.
// It uses only what the programs saw, and never reads a node's records.
type onceChecker struct {
	calls   map[string][]*call // calls maps a name to all of its calls that have a window.
	callers uint64

	// strict is set by a story that has one fault at a time and lets the cluster recover from it. Then no window may
	// be lost, and only a caller's death excuses a window that nobody got.
	strict bool
}

// begin gives a call with a window its caller's number.
func (o *onceChecker) begin(c *call) {
	if o.calls == nil {
		o.calls = map[string][]*call{}
	}
	o.callers++
	c.Caller, o.calls[c.Spec.Name] = o.callers, append(o.calls[c.Spec.Name], c)
}

// granted checks that a call was made after the end of every window that was granted before it.
func (o *onceChecker) granted(c *call) {
	w := c.p.w
	for _, last := range o.calls[c.Spec.Name] {
		if last == c || last.Fence() == 0 || last.cut || c.began-last.began >= last.Window*99/100 {
			continue
		}
		// When rival clusters merge, the fences by which records are ordered come from both, so a window may be lost.
		if o.strict || w.quorumLasted(last, c.view) && len(w.views.rivals) == 0 {
			w.fail("once", "%s, which called at %v, runs the job for which %s called at %v", c.p.name, c.began, last.p.name, last.began)
		}
	}
}

// quorumLasted reports whether half of the view that granted a call has stayed up, and is in a later view.
func (w *world) quorumLasted(c *call, later *wire.View) bool {
	survivors := 0
	for _, member := range c.view.Members {
		p := w.nodes[member.Name[0]-'a'].proc
		if p != nil && p.booted <= c.began && later.Index(member.Incarnation) >= 0 {
			survivors++
		}
	}
	return later.Cluster == c.view.Cluster && 2*survivors >= len(c.view.Members)
}

// denied checks that a call which cannot be judged has waited for as long as records are kept, or was evicted.
func (o *onceChecker) denied(c *call) {
	w := c.p.w
	evicted := slices.ContainsFunc(o.calls[c.Spec.Name], func(other *call) bool { return other.cut })
	if o.strict || !evicted && !o.mayBeTooOld(c) {
		w.fail("once", "%s was denied %v: %s", c.p.name, c, c.Snapshot().Why)
	}
}

// mayBeTooOld reports whether the window that a call was made in may have been forgotten, or have been replaced by
// that of a later call which gave up.
func (o *onceChecker) mayBeTooOld(c *call) bool {
	w := c.p.w
	return w.now-c.began >= (windows.RetentionLeases-1)*w.shortest || slices.ContainsFunc(o.calls[c.Spec.Name], (*call).gaveUp)
}

// ended checks, once no call for a name waits, that if any was refused then some call was granted. A caller that
// died, or that gave up while it was cut off, may have been granted the window for all that its rivals can tell.
func (o *onceChecker) ended(c *call) {
	var refused *call
	for _, other := range o.calls[c.Spec.Name] {
		switch {
		case other.Fence() != 0, other.State() == locks.Waiting, other.gaveUp() && !o.strict:
			return
		case other.State() == locks.Refused:
			refused = other
		}
	}
	if refused != nil {
		c.p.w.fail("once", "%s was refused %v, which nobody was granted", refused.p.name, refused)
	}
}

// gaveUp reports whether a call has ended with neither a grant nor a refusal.
func (c *call) gaveUp() bool {
	return c.Fence() == 0 && c.State() != locks.Waiting && c.State() != locks.Refused
}
