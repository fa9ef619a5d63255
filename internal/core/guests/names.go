package guests

import (
	"slices"

	"github.com/peerlock/peerlock/internal/core/locks"
)

// A hold that is lost keeps out the other callers of its own process until it is released. The host has forgotten
// it by then, so the guest sees to that.

// lockNames returns the names that a call takes, but for a semaphore's.
func (e *errand) lockNames() []string {
	switch {
	case e.Limit > 0 || e.Inspect:
		return nil
	case e.Names != nil:
		return e.Names
	}
	return []string{e.Name}
}

// takeNames records a hold that has just been granted, or lost.
func (g *Guest) takeNames(e *errand) {
	if e.Shared && e.image.State == locks.Held {
		return
	}
	for _, name := range e.lockNames() {
		u := g.names[name]
		if e.Shared {
			u.lostReaders++
		} else {
			u.writer = e
		}
		g.names[name] = u
	}
}

// giveUpNames undoes takeNames, before the hold's state changes.
func (g *Guest) giveUpNames(e *errand) {
	lost := e.image.State == locks.Lost
	g.unpark = g.unpark || lost
	for _, name := range e.lockNames() {
		u := g.names[name]
		if u.writer == e {
			u.writer = nil
		} else if lost && e.Shared {
			u.lostReaders--
		}
		if g.names[name] = u; u == (use{}) {
			delete(g.names, name)
		}
	}
}

// blocked reports whether a lost hold keeps a call out.
func (g *Guest) blocked(e *errand) bool {
	return slices.ContainsFunc(e.lockNames(), func(name string) bool {
		u := g.names[name]
		return u.writer != nil && u.writer.image.State == locks.Lost || u.lostReaders > 0 && !e.Shared
	})
}

// reentered returns a name that a blocked call needs, and that a lost hold round it keeps.
func (e *errand) reentered() (string, bool) {
	for outer := e.outer; outer != nil && outer.place != nil; outer = outer.outer {
		for _, name := range e.lockNames() {
			if outer.image.State == locks.Lost && slices.Contains(outer.lockNames(), name) {
				return name, true
			}
		}
	}
	return "", false
}

// Holder returns the request that has name exclusively, lost or not, or nil.
func (g *Guest) Holder(name string) *locks.Request {
	if e := g.names[name].writer; e != nil {
		return e.request
	}
	return nil
}
