package locks

import (
	"maps"
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/agenda"
)

// A watch follows the holders of one lock (I2). It asks each member for them, and asks again as soon as it has the
// answer. The member keeps that question as a post, until its answer would differ. So a quiet name costs nothing, and
// however busy one is, only one answer is on its way.
type watch struct {
	query *Query
	name  string
	id    uint64

	// For one view.
	answers, drafts []answer // By member.
	silent          algo.Set // Those that have never answered.
	unasked         algo.Set // Those whose queue had no room for the question. The retry timer asks them.
	retry, patience *agenda.Timer
	sure            bool  // No holder is among the silent.
	overdue         bool  // It reports what it has, even if it is not sure.
	newest          int64 // The highest fence of a writer so far. Holds below it are over.
}

// A post is a member's question, or this node's own, that waits for a change.
type post struct {
	member int
	id     uint64
	known  uint64 // The digest of the answer that it has, or zero.
}

type watching struct {
	watches map[uint64]*watch
	posts   map[string][]post // By key, for one view.
	stirred []string          // The keys whose posts may be due an answer.
	crowded []string          // Those whose answers wait for room.
}

// Watch reports who holds the lock of a name, and again at each change, until the query is concluded. A report has
// Silent members only if one of them may be a holder, and is Alone while this node has no lease.
func (m *Machine) Watch(q *Query, name string) {
	m.serial++
	q.watch = &watch{query: q, name: name, id: m.serial}
	m.watches[m.serial] = q.watch
	m.beginWatch(q.watch)
	m.settle()
}

// beginWatch starts from nothing, in each view. The last report stands until there is a better one.
func (m *Machine) beginWatch(w *watch) {
	m.stopTimers(w)
	*w = watch{query: w.query, name: w.name, id: w.id}
	if m.view == nil {
		w.overdue = true
		m.publish(w)
		return
	}
	size := len(m.view.Members)
	w.answers, w.drafts, w.silent = make([]answer, size), make([]answer, size), algo.Everyone(size)
	w.patience = m.timers.Start(m.now+InspectTimeout, func() {
		w.overdue = true
		m.publish(w)
	})
	for member := range size {
		m.askForChange(w, member)
	}
}

func (m *Machine) stopTimers(w *watch) {
	m.timers.Stop(w.retry)
	m.timers.Stop(w.patience)
}

func (m *Machine) endWatch(w *watch) {
	if m.watches[w.id] == nil {
		return
	}
	delete(m.watches, w.id)
	m.stopTimers(w)
	if w.query.report == nil {
		w.overdue = true
		m.publish(w)
	}
	for member := range w.answers {
		if member == m.self {
			m.unpost(member, w.id, w.name)
		} else if m.links.SpareCapacity(member) > 0 { // Otherwise the post ends with the next change, or the view.
			m.sendUnwatch(member, w.id, w.name)
		}
	}
}

// eachWatch visits the watches in an order that depends on their history alone.
func (m *Machine) eachWatch(visit func(*watch)) {
	for _, id := range slices.Sorted(maps.Keys(m.watches)) {
		visit(m.watches[id])
	}
}

func (m *Machine) askForChange(w *watch, member int) {
	q := question{name: w.name, watch: true, upTo: w.answers[member].newest}
	switch {
	case member == m.self:
		m.post(member, w.id, q)
	case m.links.SpareCapacity(member) > 0:
		m.sendQuestion(member, w.id, q)
	default:
		m.askLater(w, member)
	}
}

// askLater comes back to a member whose queue has no room for the question.
func (m *Machine) askLater(w *watch, member int) {
	if w.unasked == 0 {
		w.retry = m.timers.Start(m.now+m.Lease()/4, func() {
			due := w.unasked
			w.unasked = 0
			for member := range due.All() {
				m.askForChange(w, member)
			}
		})
	}
	w.unasked = w.unasked.With(member)
}

// onChange takes in a member's answer.
func (m *Machine) onChange(w *watch, member int, a answer) {
	for i, e := range a.entries {
		if a.entries[i].age -= m.now; e.mode == algo.Exclusive { // So it need not be kept up to date.
			w.newest = max(w.newest, e.fence)
		}
	}
	w.answers[member], w.drafts[member], w.silent = a, answer{}, w.silent.Without(member)
	m.askForChange(w, member)
	m.publish(w)
}

// publish reports what a watch knows, if that is news.
func (m *Machine) publish(w *watch) {
	if m.leased && !sameView(m.view, m.standing.View) {
		return // A timer has run out just as the view changes.
	}
	r := &Report{Alone: !m.leased}
	if m.leased {
		w.sure = w.sure || w.newest != 0 && w.hasWriter() || m.accounted(w.answers, w.silent)
		for member, a := range w.answers {
			r.add(m.view.Members[member].Name, a)
			if w.silent.Has(member) && !w.sure {
				r.Silent = append(r.Silent, m.view.Members[member].Name)
			}
		}
		r.Entries = slices.DeleteFunc(r.Entries, func(e Entry) bool { return e.Fence < w.newest })
		for i := range r.Entries {
			r.Entries[i].For += m.now
		}
		r.sort()
	}
	if (w.sure || w.overdue) && !r.same(w.query.report) {
		w.query.Answer(r)
	}
}

func (w *watch) hasWriter() bool {
	return slices.ContainsFunc(w.answers, func(a answer) bool { return len(a.entries) > 0 && a.entries[0].fence == w.newest })
}

func (r *Report) same(old *Report) bool {
	return old != nil && r.Alone == old.Alone && slices.Equal(r.Silent, old.Silent) &&
		slices.EqualFunc(r.Entries, old.Entries, func(a, b Entry) bool { return a.Fence == b.Fence && a.Node == b.Node })
}

// post keeps a question until there is something new to say.
func (m *Machine) post(member int, id uint64, q question) {
	key := lockKey(q.name)
	m.posts[key] = append(m.posts[key], post{member, id, q.upTo})
	m.stirred = append(m.stirred, key)
}

func (m *Machine) unpost(member int, id uint64, name string) {
	key := lockKey(name)
	m.posts[key] = slices.DeleteFunc(m.posts[key], func(p post) bool { return p.member == member && p.id == id })
	if len(m.posts[key]) == 0 {
		delete(m.posts, key)
	}
}

// stir notes that a hold has begun or ended.
func (m *Machine) stir(r *Request) {
	if len(m.posts) == 0 {
		return
	}
	for t := range r.tickets() {
		if m.posts[t.lock.key] != nil {
			m.stirred = append(m.stirred, t.lock.key)
		}
	}
}

// answerPosts answers those that lag. A host that has made its will says no more: the holds go on at its heirs.
func (m *Machine) answerPosts() {
	for i := 0; i < len(m.stirred) && !m.bequeathed; i++ {
		key := m.stirred[i]
		posts := m.posts[key]
		if posts == nil {
			continue
		}
		delete(m.posts, key)
		a := m.holders(key)
		for _, p := range posts {
			switch {
			case p.known == a.newest:
				m.posts[key] = append(m.posts[key], p)
			case p.member == m.self:
				own := a
				own.entries = slices.Clone(a.entries)
				m.onChange(m.watches[p.id], m.self, own)
			case m.links.SpareCapacity(p.member) >= 3*len(a.entries)+2:
				m.sendAnswer(p.member, p.id, a)
			default:
				m.posts[key] = append(m.posts[key], p)
				m.retryPosts(key)
			}
		}
	}
	m.stirred = emptied(m.stirred)
}

// retryPosts comes back to a key whose answer found no room in a queue.
func (m *Machine) retryPosts(key string) {
	if m.crowded = append(m.crowded, key); len(m.crowded) == 1 {
		m.timers.Start(m.now+m.Lease()/4, func() {
			slices.Sort(m.crowded)
			m.stirred, m.crowded = append(m.stirred, slices.Compact(m.crowded)...), nil
		})
	}
}

// holders lists this node's holds of a key. Each grant has a higher fence than the last, so their sum is a digest.
func (m *Machine) holders(key string) answer {
	a := answer{parties: m.parties(nameOf(key), false), newest: 1}
	if l := m.table.find(key); l != nil {
		for t := l.holders.first; t != nil; t = t.next {
			if t.request.State() == Held && a.reserve(MaxEntries) {
				a.entries, a.newest = append(a.entries, m.entryOf(t, Holds)), a.newest+uint64(t.request.fence)
			}
		}
	}
	return a
}
