package locks

import (
	"cmp"
	"iter"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/queries"
)

const (
	// searchPause is the time between two searches, and the age at which a wait causes one.
	searchPause = 150 * time.Millisecond
	// searchTimeout is how long a search waits for a silent member.
	searchTimeout = 500 * time.Millisecond
)

// A Link is one wait in a cycle. It keeps the name that the link before it wants.
type Link struct {
	Node  string // Node is empty for this node while it is in no view.
	Keeps string
	Wants string
}

// Cycle returns the cycle of a request whose state is Deadlock. The cycle begins with that request.
//
// A wait keeps the holds that it is Within, directly or not, and those of its Names that it already has. Waits form a cycle
// if each needs a name that the next one keeps. A wait at a semaphore counts only if every slot is kept for good. One wait of
// each cycle fails, normally within half a second. That wait always has a Within. A request for a name that it is Within
// fails at once, even if both requests only read.
//
// A wait fails only if its whole cycle existed at one instant during the latest search. Another wait of the cycle may be
// cancelled between that instant and the failure.
//
// These cycles are not found:
//
//   - a cycle through anything other than Within, such as a channel, or an outer hold that the request does not name;
//   - a cycle in which a request waits only for its turn, such as a reader behind a waiting writer;
//   - a cycle through a lost hold, or through a member that takes over half a second to answer;
//   - a cycle with a wait that does not fit in its member's answer. An answer has about the oldest two thousand waits that
//     keep a wanted name.
func (r *Request) Cycle() []Link {
	if r.outcome == nil {
		return nil
	}
	return r.outcome.cycle
}

// A detector searches for cycles of waits, for as long as some wait of this node has a Within. Each member that finds a cycle
// picks the same victim, and fails it if it is that member's own.
//
// Its invariant is that all the waits which one search combines existed together. Members answer at different moments, so
// their answers could add up to a cycle that never existed. Each member is therefore asked only about the tickets that it had
// issued by its previous answer. A wait that it reports began before the question was sent and lasted until afterwards, and
// what a wait keeps can only shrink.
type detector struct {
	*env
	table  *table
	runner *runner
	waits  *waits
	client *queries.Client

	running bool                    // running is true during a search, and during the pause before one.
	newest  [algo.MaxMembers]uint64 // newest has the id of each member's newest ticket as of its last answer in this view.
	broken  cycleLog
}

// reset forgets the members of a view that is over.
func (d *detector) reset() { clear(d.newest[:]) }

// failIfReentrant fails a new request that could only wait for a hold that it is within, and reports whether it did.
func (d *detector) failIfReentrant(r *Request) bool {
	name, found := d.reentered(r)
	if found {
		d.mark("locks: a request is within a hold of its own name")
		link := Link{Keeps: name, Wants: name}
		if d.view != nil {
			link.Node = cmp.Or(r.guestName(), d.memberName(d.self))
		}
		r.outcome = &outcome{awaited: name, cycle: []Link{link}}
		d.broken.add(d.now, r.Cycle())
		d.waits.fail(r, Deadlock)
	}
	return found
}

func (d *detector) reentered(r *Request) (name string, found bool) {
	if k := r.multiLock(); k != nil {
		for _, key := range k.keys {
			if d.outerHoldHas(r, key) {
				return nameOf(key), true
			}
		}
		return "", false
	}
	for key := range alternatives(lockKey(r.name), r.limit()) {
		if !d.outerHoldHas(r, key) {
			return "", false
		}
	}
	return r.name, true
}

// outerHoldHas reports whether a hold that r is within keeps local callers from a key.
func (d *detector) outerHoldHas(r *Request, key string) bool {
	if !d.table.busy(key) {
		return false
	}
	for outer := r.within(); outer != nil; outer = outer.within() {
		for t := range outer.tickets() {
			if t.lock.key == key && !outer.reserved {
				return true
			}
		}
	}
	return false
}

// track makes searches consider a waiting request, if it can keep anything while it waits.
func (d *detector) track(r *Request) {
	nested := r.within() != nil
	if nested || r.multiLock() != nil {
		d.waits.tracked.add(r)
	}
	if nested && !d.running {
		d.searchLater()
	}
}

func (d *detector) searchLater() {
	d.running = true
	d.timers.Start(d.now+searchPause, d.search)
}

// search asks the members for their waits, if this node's oldest nested wait has lasted for searchPause.
func (d *detector) search() {
	switch oldest := d.oldestNested(); {
	case oldest == nil:
		d.running = false
	case d.view == nil || d.now-oldest.since < searchPause:
		d.searchLater()
	default:
		own := WaitsQuestion{UpTo: d.table.newestTicket}
		q := &queries.Query{Question: func(member int) queries.Question { return WaitsQuestion{UpTo: d.newest[member]} }}
		q.Done = func() {
			d.searchLater()
			d.failVictims(findCycles(d.gather(q.Results, own)))
		}
		d.client.Start(q, searchTimeout)
	}
}

func (d *detector) oldestNested() *Request {
	for r := range d.waits.tracked.all() {
		if r.within() != nil {
			return r
		}
	}
	return nil
}

// gather returns the waits of the members that have answered, and those of this node.
func (d *detector) gather(results queries.Results, own WaitsQuestion) (all []*wait) {
	for member, a := range results.Answers {
		switch {
		case member == d.self:
			a = d.answer(own, queries.MaxItems)
		case results.Silent.Has(member):
			continue
		default:
			d.newest[member] = a.Version
		}
		var latest *wait
		for _, item := range a.Items {
			switch item := item.(type) {
			case WaitItem:
				latest = &wait{WaitItem: item, member: member}
				all = append(all, latest)
			case KeptItem:
				if latest != nil {
					latest.keeps = append(latest.keeps, item)
				}
			}
		}
	}
	return all
}

// failVictims fails the victims that are this node's requests. The other members fail theirs.
func (d *detector) failVictims(cycles [][]*wait) {
	byTicket := map[uint64][]Link{}
	for _, cycle := range cycles {
		if victim := cycle[0]; victim.member == d.self && victim.Nested {
			byTicket[victim.Ticket] = d.describe(cycle)
		}
	}
	var victims []*Request
	for r := range d.waits.tracked.all() {
		if cycle := byTicket[r.awaitedTicket().id]; cycle != nil {
			r.outcome = &outcome{awaited: r.awaitedName(), cycle: cycle}
			victims = append(victims, r)
		}
	}
	for _, r := range victims {
		d.mark("locks: a wait in a cycle fails")
		d.broken.add(d.now, r.Cycle())
		d.waits.fail(r, Deadlock)
	}
}

func (d *detector) describe(cycle []*wait) []Link {
	links := make([]Link, len(cycle))
	before := cycle[len(cycle)-1]
	for i, w := range cycle {
		links[i] = Link{Node: cmp.Or(w.Guest, d.memberName(w.member)), Keeps: nameOf(before.Key), Wants: nameOf(w.Key)}
		before = w
	}
	return links
}

// answer lists this node's waits that keep a key which another request may want.
func (d *detector) answer(q WaitsQuestion, limit int) queries.Answer {
	a := queries.Answer{Version: d.table.newestTicket}
	for r := range d.waits.tracked.all() {
		awaited, listed := r.awaitedTicket(), false
		if awaited.id > q.UpTo {
			continue
		}
		for t := range r.keptTickets() {
			if !d.mayBeWanted(t) {
				continue
			}
			if !listed {
				listed = a.Add(WaitItem{
					Ticket: awaited.id, Key: awaited.lock.key, Mode: awaited.requestedMode(),
					Limit: r.limit(), Nested: r.within() != nil, Guest: r.guestName(),
				}, limit)
			}
			if !a.Add(KeptItem{Key: t.lock.key, Mode: t.mode}, limit) {
				return a
			}
		}
	}
	return a
}

// mayBeWanted keeps answers short. It can rule out only the exclusive holder of a name, which hears of every wait for it.
func (d *detector) mayBeWanted(t *ticket) bool {
	l := t.lock
	return t.role() == Slot || t.mode == algo.Shared || l.waiters.first != nil || d.runner.algorithm.Contended(l.key)
}

// awaitedTicket returns the ticket that stands for a request's wait.
func (r *Request) awaitedTicket() *ticket {
	if r.kind != nil {
		return r.kind.awaitedTicket()
	}
	return &r.ticket
}

// keptTickets yields the tickets that stay admitted for as long as r waits. The release of an outer hold ends the chain.
func (r *Request) keptTickets() iter.Seq[*ticket] {
	return func(yield func(*ticket) bool) {
		if r.kind != nil {
			for _, t := range r.kind.keptTickets() {
				if t.state == admitted && !yield(t) {
					return
				}
			}
		}
		for outer := r.within(); outer != nil; outer = outer.within() {
			for t := range outer.tickets() {
				if outer.State() == Held && !yield(t) {
					return
				}
			}
		}
	}
}
