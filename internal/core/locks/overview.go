package locks

import (
	"cmp"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/wire"
)

// OverviewTimeout is how long each of the two rounds of an overview waits for a member's answer.
const OverviewTimeout = time.Second

// An Overview is a bounded summary of what all members have. Its lists are in the order in which to show them.
type Overview struct {
	Totals   []From[TotalsItem]
	Subjects []From[SubjectItem] // Subjects has the items of each subject together. The longest waits come first.
	Shares   []From[ShareItem]   // Shares is sorted by name.
	Guests   []From[GuestItem]   // Guests begins with the busiest.
	Cycles   []From[CycleItem]   // Cycles begins with the newest.
	Hearings []wire.Hearing      // Hearings has the nodes that some member hears, and that this one may not.

	Silent    []string // Silent lists the members that did not answer.
	Truncated bool     // Truncated is true if subjects, or parts of shares, were left out.
}

// A From is an item with the name of the member that sent it. The name is empty for this node while it is in no view.
type From[T queries.Item] struct {
	Member string
	Item   T
}

// Overview sums up the requests of all members for the names with a prefix. It takes no lock. It calls done once, from
// inside the machine and perhaps during the call. A node that is in no view sums up only its own requests.
func (m *Machine) Overview(prefix string, done func(*Overview)) {
	o := &overviewCall{env: &m.env, scanner: &m.scanner, inspector: &m.inspector, client: m.client, done: done}
	o.askForSummaries(SummaryQuestion{Prefix: prefix})
}

// An overviewCall gathers one Overview in two rounds. The first round finds the oldest subjects of the cluster. The second
// asks every member about just those, so that an old wait is shown with its holder however young the hold is.
type overviewCall struct {
	*env
	scanner   *scanner
	inspector *inspector
	client    *queries.Client
	done      func(*Overview)

	result   Overview
	rankings [NumRankings]ranking
}

// askForSummaries is the first round. This node scans its own table while the others scan theirs.
func (o *overviewCall) askForSummaries(question SummaryQuestion) {
	pending := 2
	finish := func() {
		if pending--; pending == 0 {
			o.askForDetails(o.oldestSubjects())
		}
	}
	accepted := o.scanner.start(question.Prefix, func(a queries.Answer) {
		o.add(o.memberName(o.self), a)
		finish()
	})
	if !accepted {
		o.result.Silent = append(o.result.Silent, o.memberName(o.self))
		finish()
	}
	o.ask(question, finish)
}

// askForDetails is the second round.
func (o *overviewCall) askForDetails(subjects []Subject) {
	question := DetailQuestion{Subjects: subjects}
	finish := func() {
		o.add(o.memberName(o.self), o.inspector.details(question, len(subjects)))
		o.result.trim(subjects)
		o.done(&o.result)
	}
	if len(subjects) == 0 {
		finish()
	} else {
		o.ask(question, finish)
	}
}

// ask adds the answers of the other members to the result, and then calls next. It leaves out those that have been silent.
func (o *overviewCall) ask(question queries.Question, next func()) {
	q := &queries.Query{Question: func(member int) queries.Question {
		if slices.Contains(o.result.Silent, o.memberName(member)) {
			return nil
		}
		return question
	}}
	q.Done = func() {
		for member, a := range q.Answers {
			if q.Silent.Has(member) {
				o.result.Silent = append(o.result.Silent, o.memberName(member))
			} else {
				o.add(o.memberName(member), a)
			}
		}
		next()
	}
	o.client.Start(q, OverviewTimeout)
}

func (o *overviewCall) add(member string, a queries.Answer) {
	o.result.Truncated = o.result.Truncated || a.Truncated
	for _, item := range a.Items {
		if ranked, ok := item.(RankedItem); ok {
			o.rankings[ranked.Ranking].offer(ranked.Subject, -ranked.Age)
		} else {
			o.result.Add(member, item)
		}
	}
}

// oldestSubjects returns the subjects of all rankings, each once.
func (o *overviewCall) oldestSubjects() (subjects []Subject) {
	for _, r := range o.rankings {
		o.result.Truncated = o.result.Truncated || r.overflowed
		for _, e := range r.entries {
			if !slices.Contains(subjects, e.Subject) {
				subjects = append(subjects, e.Subject)
			}
		}
	}
	return subjects
}

// Add appends an item to its list. It ignores an item that has no place in an overview.
func (o *Overview) Add(member string, item queries.Item) {
	switch item := item.(type) {
	case TotalsItem:
		o.Totals = append(o.Totals, From[TotalsItem]{member, item})
	case SubjectItem:
		o.Subjects = append(o.Subjects, From[SubjectItem]{member, item})
	case ShareItem:
		o.Shares = append(o.Shares, From[ShareItem]{member, item})
	case GuestItem:
		o.Guests = append(o.Guests, From[GuestItem]{member, item})
	case CycleItem:
		o.Cycles = append(o.Cycles, From[CycleItem]{member, item})
	case wire.Hearing:
		if !slices.ContainsFunc(o.Hearings, func(h wire.Hearing) bool { return h.Name == item.Name }) {
			o.Hearings = append(o.Hearings, item)
		}
	}
}

// Items returns all items, in an order in which Add builds the same lists again.
func (o *Overview) Items() []From[queries.Item] {
	items := slices.Concat(untyped(o.Totals), untyped(o.Subjects), untyped(o.Shares), untyped(o.Guests), untyped(o.Cycles))
	for _, h := range o.Hearings {
		items = append(items, From[queries.Item]{Item: h})
	}
	return items
}

func untyped[T queries.Item](list []From[T]) (items []From[queries.Item]) {
	for _, f := range list {
		items = append(items, From[queries.Item]{f.Member, f.Item})
	}
	return items
}

// trim sorts the lists, and cuts those of all members together down to the limits that each member's had.
func (o *Overview) trim(subjects []Subject) {
	slices.Sort(o.Silent)
	slices.SortStableFunc(o.Shares, func(a, b From[ShareItem]) int { return cmp.Compare(a.Item.Name, b.Item.Name) })
	slices.SortStableFunc(o.Guests, func(a, b From[GuestItem]) int { return busierFirst(a.Item, b.Item) })
	slices.SortStableFunc(o.Cycles, func(a, b From[CycleItem]) int { return cmp.Compare(a.Item.Age, b.Item.Age) })
	o.Truncated = o.Truncated || len(o.Shares) > MaxShareItems
	o.Shares, o.Guests, o.Cycles = firstOf(o.Shares, MaxShareItems), firstOf(o.Guests, MaxGuestItems), firstOf(o.Cycles, MaxCycles)

	bySubject := map[Subject][]From[SubjectItem]{}
	for _, f := range o.Subjects {
		bySubject[f.Item.Subject] = append(bySubject[f.Item.Subject], f)
	}
	o.Subjects = nil
	for _, s := range subjects {
		o.Subjects = append(o.Subjects, keepOldest(bySubject[s])...)
	}
}

// keepOldest takes the items of one subject, and leaves MaxListed holders and MaxListed waiters in all of them together.
// The counts of a member that has none of those are added to the first item.
func keepOldest(items []From[SubjectItem]) (kept []From[SubjectItem]) {
	type listed struct {
		RequestItem
		item *SubjectItem
	}
	var all []listed
	for i := range items {
		item := &items[i].Item
		for _, r := range item.Oldest {
			all = append(all, listed{r, item})
		}
		item.Oldest = nil
	}
	slices.SortStableFunc(all, func(a, b listed) int { return cmp.Compare(b.Age, a.Age) })
	var seen SubjectItem
	for _, r := range all {
		if seen.count(r.State) <= MaxListed {
			r.item.Oldest = append(r.item.Oldest, r.RequestItem)
		}
	}
	for _, f := range items {
		if f.Item.Oldest != nil || kept == nil {
			kept = append(kept, f)
			continue
		}
		first := &kept[0].Item
		first.Holders, first.Waiters = first.Holders+f.Item.Holders, first.Waiters+f.Item.Waiters
		first.Election = first.Election || f.Item.Election
	}
	return kept
}

// count counts a request as a holder or as a waiter, and returns how many of those there are.
func (m *SubjectItem) count(state EntryState) int {
	counter := &m.Holders
	if state == Waits {
		counter = &m.Waiters
	}
	*counter++
	return *counter
}

// details answers the second round of an overview.
func (in *inspector) details(q DetailQuestion, limit int) (a queries.Answer) {
	for _, subject := range q.Subjects {
		item := SubjectItem{Subject: subject}
		for _, l := range in.locksOf(subject) {
			for t, state := range l.entries() {
				item.Election = item.Election || t.request.purpose() == wire.ForLead
				if item.count(state) <= MaxListed || subject.Semaphore && state != Waits {
					listed := in.item(t, state)
					listed.Key = ""
					item.Oldest = append(item.Oldest, listed)
				}
			}
		}
		if item.Oldest != nil { // The slots of a semaphore are in no order of age, so all of their holders were listed.
			a.Add(keepOldest([]From[SubjectItem]{{Item: item}})[0].Item, limit)
		}
	}
	return a
}

// locksOf returns the locks of a subject that are in use.
func (in *inspector) locksOf(s Subject) []*lock {
	plain := in.table.find(lockKey(s.Name))
	switch {
	case s.Semaphore:
		return slices.DeleteFunc(in.locksNamed(s.Name), func(l *lock) bool { return l == plain })
	case plain != nil:
		return []*lock{plain}
	}
	return nil
}

func firstOf[T any](list []T, n int) []T { return list[:min(len(list), n)] }
