package locks

import (
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/core/windows"
	"github.com/peerlock/peerlock/internal/wire"
)

// InspectTimeout is how long an inspection waits for a member's answer.
const InspectTimeout = time.Second

// bystanderTimeout is how much longer an inspection waits for the members that cannot hold its name. They may have a lost
// hold, or a wait that no other member has heard of.
const bystanderTimeout = 40 * time.Millisecond

// Inspect asks every member who holds and who waits for a name, or for any name if it is empty. It takes no lock. The query
// ends when all members have answered or the timeout has passed, perhaps during the call. A query for one name also ends
// soon after all members that may hold the name have answered.
func (m *Machine) Inspect(q *Query, name string, timeout time.Duration) {
	if q.Scope != AllRequests {
		m.inspector.findObstacle(q, ObstacleQuestion{Name: name, Semaphore: q.Scope == SemaphoreObstacles}, timeout)
		return
	}
	m.inspector.start(q, ListQuestion{Name: name, Prefix: q.Prefix}, timeout)
}

// An inspector lists the requests of this node, and gathers those of the other members. It changes no lock.
type inspector struct {
	*env
	table   *table
	runner  *runner
	slots   *slotTrackers
	windows *windows.Store
	client  *queries.Client
}

func (in *inspector) start(q *Query, question ListQuestion, timeout time.Duration) {
	query := &queries.Query{Question: func(int) queries.Question { return question }}
	query.Done = func() { q.Answer(in.report(query.Results, question)) }
	if began := in.now; question.Name != "" && !q.Thorough {
		query.Waiting = func() { in.shortenIfHoldersAnswered(query, question.Name, began) }
	}
	q.end = func() { in.client.Finish(query) }
	in.client.Start(query, timeout)
}

// shortenIfHoldersAnswered ends an inspection soon, once the holders and a quorum have answered. The members may be far
// apart, so the rest get as much time again as those answers took.
func (in *inspector) shortenIfHoldersAnswered(q *queries.Query, name string, began wire.Time) {
	if q.Shortened() || !in.view.Quorum(in.view.Everyone()&^q.Silent) {
		return
	}
	q.Answers[in.self].Parties = in.parties(name, true)
	if allHoldersAnswered(in.view, q.Results) {
		in.client.Shorten(q, in.now+(in.now-began)+bystanderTimeout)
	}
}

// allHoldersAnswered reports whether the answers so far include that of every holder (I1). They must include this node's own.
func allHoldersAnswered(view *wire.View, results queries.Results) bool {
	var named, witnesses algo.Set
	hasCustodian := false
	for member, a := range results.Answers {
		if results.Silent.Has(member) {
			continue
		}
		named |= a.Parties.Named
		hasCustodian = hasCustodian || a.Parties.Basis == algo.Custody
		if a.Parties.Basis == algo.Witness {
			witnesses = witnesses.With(member)
		}
	}
	allAreNamed := hasCustodian || view.Quorum(witnesses)
	return results.Silent == 0 || allAreNamed && named&results.Silent == 0
}

// parties returns what this node knows about who else may hold the lock of a name and, if asked, its semaphore. A node
// without a lease knows nothing, because its view may be over.
func (in *inspector) parties(name string, semaphore bool) (p algo.Parties) {
	if !in.leased || name == "" {
		return p
	}
	algorithm := in.runner.algorithm
	if p = algorithm.Parties(lockKey(name)); p.Basis == algo.Hearsay {
		p.Named = 0 // Another member knows better.
	}
	if semaphore {
		p.Named |= in.slots.waitingMembers(name).Without(in.self)
		for slot := range in.cfg.Slots {
			p.Named |= algorithm.Parties(slotKey(name, slot)).Named
		}
	}
	return p
}

func (in *inspector) report(results queries.Results, q ListQuestion) *Report {
	r, own := &Report{Alone: in.view == nil}, in.list(q, MaxEntries)
	if in.view == nil {
		r.add("", own)
	}
	for member, a := range results.Answers {
		switch node := in.memberName(member); {
		case member == in.self:
			r.add(node, own)
		case results.Silent.Has(member):
			r.Silent = append(r.Silent, node)
		default:
			r.add(node, a)
		}
	}
	in.addWindows(r, q)
	r.sort()
	return r
}

// addWindows adds the open windows whose holds are over, from this node's own records.
func (in *inspector) addWindows(r *Report, q ListQuestion) {
	open := in.windows.AllOpen()
	if q.Name != "" {
		w, _ := in.windows.Find(lockKey(q.Name))
		if !in.windows.Reserved(w.Name) {
			return
		}
		open = slices.Values([]*windows.Record{&w})
	}
	listedByFence, limit := map[int64][]string{}, len(r.Entries)+MaxEntries
	for _, e := range r.Entries {
		if e.State <= Reserves {
			listedByFence[e.Fence] = append(listedByFence[e.Fence], e.Name)
		}
	}
	for w := range open {
		name := nameOf(w.Name)
		if !strings.HasPrefix(name, q.Prefix) || slices.Contains(listedByFence[w.Fence], name) {
			continue
		}
		if len(r.Entries) == limit {
			r.Cut = true
			return
		}
		r.Entries = append(r.Entries, Entry{
			Node: w.Owner.Node, Guest: w.Owner.Guest, Note: w.Owner.Note, Name: name,
			Mode: algo.Exclusive, State: Reserves, For: in.now - w.Start, Fence: w.Fence,
		})
	}
}

// answer answers another member's inspection.
func (in *inspector) answer(q ListQuestion, limit int) queries.Answer {
	a := in.list(q, min(limit, MaxEntries))
	a.Parties = in.parties(q.Name, true)
	return a
}

// holders answers a watch. Each grant has a higher fence than the last, so the sum of the fences serves as the version.
func (in *inspector) holders(key string) queries.Answer {
	a := queries.Answer{Parties: in.parties(nameOf(key), false), Version: 1}
	if l := in.table.find(key); l != nil {
		for t := l.holders.first; t != nil && !a.Truncated; t = t.next {
			if t.request.State() == Held && a.Add(in.item(t, Holds), MaxEntries) {
				a.Version += uint64(t.request.fence)
			}
		}
	}
	return a
}

// list returns this node's requests that match a question, with the waiters last.
func (in *inspector) list(q ListQuestion, limit int) (a queries.Answer) {
	add := func(t *ticket, state EntryState) bool {
		return !strings.HasPrefix(nameOf(t.lock.key), q.Prefix) || a.Add(in.item(t, state), limit)
	}
	locks := in.table.all
	if q.Name != "" {
		locks = in.locksNamed(q.Name)
	}
	for _, l := range locks {
		for t := l.holders.first; t != nil; t = t.next {
			if state := t.entryState(); state != Waits && !add(t, state) {
				return a
			}
		}
	}
	for _, l := range locks {
		var lists []ticketList
		switch _, role, _ := ParseKey(l.key); role {
		case Plain:
			lists = []ticketList{l.waiters}
		case Gate: // Every request that waits anywhere in a semaphore has a ticket at its gate.
			lists = []ticketList{l.holders, l.waiters}
		}
		for _, waiters := range lists {
			for t := waiters.first; t != nil; t = t.next {
				if !add(t, Waits) {
					return a
				}
			}
		}
	}
	return a
}

// locksNamed returns the lock of a name, and the gate and the slots of its semaphore, as far as they are in use.
func (in *inspector) locksNamed(name string) []*lock {
	locks := []*lock{in.table.find(lockKey(name)), in.table.find(gateKey(name))}
	return append(slices.DeleteFunc(locks, func(l *lock) bool { return l == nil }), in.slots.locksOf(name)...)
}

func (in *inspector) item(t *ticket, state EntryState) RequestItem {
	r := t.request
	return RequestItem{
		Key: t.lock.key, Mode: t.requestedMode(), State: state, Age: in.now - r.since, Fence: r.fence, Guest: r.guestName(), Note: r.note(),
	}
}

// entryState returns the state to report for a ticket that is among the holders.
func (t *ticket) entryState() EntryState {
	switch r := t.request; {
	case r.State() == Held:
		return Holds
	case r.State() == Lost:
		return Blocks
	case r.State() == Waiting && r.limit() > 0:
		return Waits
	default:
		return Reserves
	}
}
