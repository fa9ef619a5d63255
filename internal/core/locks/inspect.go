package locks

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/windows"
)

// InspectTimeout is how long an inspection waits for a member's answer.
const InspectTimeout = time.Second

// MaxEntries is how many entries each member adds to a Report at most. It leaves out waiters first.
const MaxEntries = 1000

// A EntryState says what a request has to do with a name. The numbers are part of the wire format.
type EntryState uint8

// The stances.
const (
	Holds    EntryState = iota
	Reserves            // It keeps the name taken with no hold: after its end, or while it waits for more names.
	Blocks              // Its hold is lost, and keeps out the callers of its own node until it is released.
	Waits
)

func (s EntryState) String() string {
	return [...]string{Holds: "held", Reserves: "reserved", Blocks: "lost", Waits: "waiting"}[s]
}

// An Entry is one request at one name.
type Entry struct {
	Node      string // Empty for this node while it is in no view.
	Guest     string // The guest of Node that made the request, if any.
	Note      string
	Name      string
	Semaphore bool // Name is that of a semaphore, which has nothing to do with the lock of that name.
	Mode      algo.Mode
	State     EntryState
	For       time.Duration // Since it was granted or, if it has not been, since it was made.
	Fence     int64         // Zero if it has not been granted.
}

// Who returns the node that made the request, and its host if that is a guest.
func (e *Entry) Who() (node, host string) {
	if e.Guest != "" {
		return e.Guest, e.Node
	}
	return e.Node, ""
}

// A Report is what the members said, each at a moment of its own. So a name that changed hands
// meanwhile may show no holder, or two: the one with the higher fence is the later.
type Report struct {
	Alone   bool     // The node is in no view, and so could ask nobody.
	Entries []Entry  // By name, then by stance. Holders by falling fence, and others oldest first.
	Silent  []string // The members that did not answer.
	Cut     bool     // Some member had more entries than it sent.
	Denial  string   // Why a guest was not served.
}

// Within returns the report with as many entries as fit in a message of about that many bytes.
func (r Report) Within(bytes int) Report {
	for i, e := range r.Entries {
		const overhead = 64
		if bytes -= len(e.Name) + len(e.Node) + len(e.Guest) + len(e.Note) + overhead; bytes < 0 {
			r.Entries, r.Cut = r.Entries[:i], true
			break
		}
	}
	return r
}

// A Query is one caller's inspection. It is used once.
type Query struct {
	Observer Observer // Optional. It learns of each report.
	Prefix   string   // Optional. Inspect lists only the names that begin with it.
	Thorough bool     // Inspect waits even for the members that cannot hold the name.

	survey survey
	watch  *watch
	report *Report
}

// Report returns the result or, of a watch, the latest. It is nil until there is one.
func (q *Query) Report() *Report { return q.report }

// Inspect asks every member who holds and waits for name, or for any name if it is empty. It takes no
// lock. The query is done once all have answered or patience has run out, perhaps during the call; or, for one
// name, soon after all that may hold it have answered.
func (m *Machine) Inspect(q *Query, name string, patience time.Duration) {
	q.survey.question = func(int) question { return question{name: name, prefix: q.Prefix} }
	q.survey.finish = func(s *survey) { q.Answer(m.report(s, name, q.Prefix)) }
	if began := m.now; !q.Thorough {
		q.survey.heard = func() { m.hasten(&q.survey, name, began) }
	}
	m.startSurvey(&q.survey, patience)
}

// EndQuery ends a query with the answers that it has so far, unless it is done already.
func (m *Machine) EndQuery(q *Query) *Report {
	if q.watch != nil {
		m.endWatch(q.watch)
	} else if q.report == nil {
		m.endSurvey(&q.survey)
	}
	return q.report
}

func (m *Machine) report(s *survey, name, prefix string) *Report {
	r, own := &Report{Alone: m.view == nil}, m.entries(name, prefix, MaxEntries)
	if m.view == nil {
		r.add("", own)
	}
	for i, a := range s.answers {
		switch node := m.view.Members[i].Name; {
		case i == m.self:
			r.add(node, own)
		case s.silent.Has(i):
			r.Silent = append(r.Silent, node)
		default:
			r.add(node, a)
		}
	}
	m.addWindows(r, name, prefix)
	r.sort()
	return r
}

// addWindows lists the open windows whose holds are over, from this node's own records.
func (m *Machine) addWindows(r *Report, name, prefix string) {
	open := m.windows.AllOpen()
	if name != "" {
		w, _ := m.windows.Find(lockKey(name))
		if !m.windows.Reserved(w.Name) {
			return
		}
		open = slices.Values([]*windows.Record{&w})
	}
	listed, room := map[int64][]string{}, MaxEntries // The names that have an entry, by fence.
	for _, e := range r.Entries {
		if e.State <= Reserves {
			listed[e.Fence] = append(listed[e.Fence], e.Name)
		}
	}
	for w := range open {
		name := nameOf(w.Name)
		if !strings.HasPrefix(name, prefix) || slices.Contains(listed[w.Fence], name) {
			continue
		}
		if room--; room < 0 {
			r.Cut = true
			return
		}
		r.Entries = append(r.Entries, Entry{
			Node: w.Owner.Node, Guest: w.Owner.Guest, Note: w.Owner.Note, Name: name,
			Mode: algo.Exclusive, State: Reserves, For: m.now - w.Start, Fence: w.Fence,
		})
	}
}

func (r *Report) sort() {
	slices.SortStableFunc(r.Entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.State, b.State),
			cmp.Compare(b.Fence, a.Fence), cmp.Compare(b.For, a.For))
	})
}

func (r *Report) add(node string, a answer) {
	r.Cut = r.Cut || a.cut
	for _, e := range a.entries {
		name, role, _ := ParseKey(e.key)
		r.Entries = append(r.Entries, Entry{
			Node: node, Guest: e.guest, Note: e.note, Name: name, Semaphore: role != Plain,
			Mode: e.mode, State: e.stance, For: e.age, Fence: e.fence,
		})
	}
}

// An entry is an Entry as a member tells it.
type entry struct {
	key    string
	mode   algo.Mode
	stance EntryState
	age    time.Duration
	fence  int64
	label
}

// A label says whose a request is, and what for.
type label struct{ guest, note string }

func (r *Request) label() (l label) {
	if g := r.guest(); g != nil {
		l.guest = g.Name
	}
	if r.more != nil {
		l.note = r.more.note
	}
	return l
}

func (m *Machine) entryOf(t *ticket, stance EntryState) entry {
	return entry{t.lock.key, t.asked(), stance, m.now - t.request.since, t.request.fence, t.request.label()}
}

// entries lists this node's requests at name, or at every name with the prefix if it is empty.
func (m *Machine) entries(name, prefix string, room int) (a answer) {
	add := func(t *ticket, stance EntryState) bool {
		if !strings.HasPrefix(nameOf(t.lock.key), prefix) {
			return true
		}
		if !a.reserve(room) {
			return false
		}
		a.entries = append(a.entries, m.entryOf(t, stance))
		return true
	}
	locks := m.table.all
	if name != "" {
		locks = m.locksNamed(name)
	}
	for _, l := range locks {
		for t := l.holders.first; t != nil; t = t.next {
			if stance := t.stance(); stance != Waits && !add(t, stance) {
				return a
			}
		}
	}
	for _, l := range locks {
		var lines []line
		switch _, role, _ := ParseKey(l.key); role {
		case Plain:
			lines = []line{l.waiters}
		case Gate: // Whoever waits anywhere in a semaphore is listed here.
			lines = []line{l.holders, l.waiters}
		}
		for _, q := range lines {
			for t := q.first; t != nil; t = t.next {
				if !add(t, Waits) {
					return a
				}
			}
		}
	}
	return a
}

// locksNamed returns the lock of a name and those of its semaphore, as far as they are in use.
func (m *Machine) locksNamed(name string) []*lock {
	locks := []*lock{m.table.find(lockKey(name)), m.table.find(gateKey(name))}
	for slot := range m.widest {
		locks = append(locks, m.table.find(slotKey(name, slot)))
	}
	return slices.DeleteFunc(locks, func(l *lock) bool { return l == nil })
}

// stance returns that of a ticket among the holders.
func (t *ticket) stance() EntryState {
	switch r := t.request; {
	case r.State() == Held:
		return Holds
	case r.State() == Lost:
		return Blocks
	case r.State() == Waiting && r.more.limit > 0:
		return Waits
	default:
		return Reserves
	}
}
