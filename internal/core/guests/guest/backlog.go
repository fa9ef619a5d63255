package guest

import (
	"cmp"
	"slices"
)

// anyHost is what a call is deferred for when it lacks only a session. No lock has this name.
const anyHost = ""

// A backlog has the waiting calls that are in no session. A call is either due to be dispatched, or deferred until the thing
// that it waits for has changed. So a step costs nothing for the calls that it does not concern.
type backlog struct {
	due []*call // due may include calls that are over.
	// deferred has the calls by the name at which a lost hold keeps them out, or under anyHost. It has no empty set.
	deferred map[string]map[*call]struct{}
	added    uint64 // added counts the calls that have been added.
}

// A backlogEntry is a call's place in the backlog.
type backlogEntry struct {
	position    uint64 // position is higher for each call that is added later.
	deferredFor string // deferredFor is the call's key in backlog.deferred, while it is there.
}

// add makes a call due, after all that are in the backlog.
func (b *backlog) add(c *call) {
	b.added++
	c.position, b.due = b.added, append(b.due, c)
}

func (b *backlog) has(c *call) bool {
	_, deferred := b.deferred[c.deferredFor][c]
	return deferred || slices.Contains(b.due, c)
}

// takeDue removes the calls that are due, and returns them in the order in which they were added.
func (b *backlog) takeDue() (calls []*call) {
	calls, b.due = b.due, nil
	slices.SortFunc(calls, func(x, y *call) int { return cmp.Compare(x.position, y.position) })
	return calls
}

// deferFor keeps a call that takeDue has returned until resume is called with the same key.
func (b *backlog) deferFor(key string, c *call) {
	if b.deferred[key] == nil {
		b.deferred[key] = map[*call]struct{}{}
	}
	c.deferredFor, b.deferred[key][c] = key, struct{}{}
}

// resume makes the calls due that are deferred for a key.
func (b *backlog) resume(key string) {
	for c := range b.deferred[key] {
		b.due = append(b.due, c)
	}
	delete(b.deferred, key)
}

// resumeAll makes every call due.
func (b *backlog) resumeAll() {
	for key := range b.deferred {
		b.resume(key)
	}
}

// forget drops a call that is over, if it is deferred.
func (b *backlog) forget(c *call) {
	if set := b.deferred[c.deferredFor]; set != nil {
		if delete(set, c); len(set) == 0 {
			delete(b.deferred, c.deferredFor)
		}
	}
}
