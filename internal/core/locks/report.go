package locks

import (
	"cmp"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/history"
	"github.com/peerlock/peerlock/internal/core/queries"
)

// MaxEntries is the largest number of entries that one member adds to a Report. A member leaves out waiters first.
const MaxEntries = 1000

// An EntryState says what a request has to do with a name. The numbers are part of the wire format.
type EntryState uint8

// The states of an Entry.
const (
	Holds    EntryState = iota // The request holds the name.
	Reserves                   // The request keeps the name taken after its hold, or while it waits for more names.
	Blocks                     // The hold is lost, and keeps out the callers of its own node until it is released.
	Waits                      // The request waits for the name.
)

func (s EntryState) String() string {
	return [...]string{Holds: "held", Reserves: "reserved", Blocks: "lost", Waits: "waiting"}[s]
}

// An Entry is one request at one name.
type Entry struct {
	Node      string // Node is the member that has the request. It is empty for this node while it is in no view.
	Guest     string // Guest is the guest of Node that made the request, if any.
	Note      string
	Name      string
	Semaphore bool // Semaphore is true if Name is that of a semaphore, which is unrelated to the lock of that name.
	Mode      algo.Mode
	State     EntryState
	For       time.Duration // For is the time since the grant, or since the request was made if it has not been granted.
	Fence     int64         // Fence is zero if the request has not been granted.
}

// Who returns the node that made the request. If that node is a guest, it also returns the guest's host.
func (e *Entry) Who() (node, host string) {
	if e.Guest != "" {
		return e.Guest, e.Node
	}
	return e.Node, ""
}

// A Report combines the answers of the members, each of which answered at a different moment. So a name that changed hands
// meanwhile may show no holder, or two. Of two holders, the one with the higher fence is the later.
type Report struct {
	// Alone is true if the node could ask nobody, because it is in no view.
	Alone bool
	// Entries is sorted by name and then by state. Holders are sorted by falling fence, and others by falling age.
	Entries []Entry
	// Silent lists the members that did not answer.
	Silent []string
	// Cut is true if some entries were left out.
	Cut bool
	// Others counts the obstacles besides the one in Entries, in a report of obstacles.
	Others int
	// Denial tells a person why a guest was not served.
	Denial string
	// History is nil unless the report answers Machine.History.
	History *history.Result
}

// Truncate returns the report with as many entries as fit in a message of about that many bytes.
func (r Report) Truncate(bytes int) Report {
	for i, e := range r.Entries {
		const overhead = 64
		if bytes -= len(e.Name) + len(e.Node) + len(e.Guest) + len(e.Note) + overhead; bytes < 0 {
			r.Entries, r.Cut = r.Entries[:i], true
			break
		}
	}
	return r
}

// add adds the entries of one member's answer.
func (r *Report) add(node string, a queries.Answer) {
	r.Cut = r.Cut || a.Truncated
	for _, item := range a.Items {
		if e, ok := item.(RequestItem); ok {
			name, role, _ := ParseKey(e.Key)
			r.Entries = append(r.Entries, Entry{
				Node: node, Guest: e.Guest, Note: e.Note, Name: name, Semaphore: role != Plain,
				Mode: e.Mode, State: e.State, For: e.Age, Fence: e.Fence,
			})
		}
	}
}

func (r *Report) sort() {
	slices.SortStableFunc(r.Entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.State, b.State),
			cmp.Compare(b.Fence, a.Fence), cmp.Compare(b.For, a.For))
	})
}

// A Query is one caller's inspection or watch. It is used once.
type Query struct {
	Observer Observer // Observer is optional, and learns of each report.
	Prefix   string   // Prefix makes Inspect list only the names that begin with it.
	Thorough bool     // Thorough makes Inspect wait even for the members that cannot hold the name.
	Scope    Scope    // Scope says which requests Inspect reports.

	end    func() // end is nil until a Machine starts the query.
	report *Report
}

// Report returns the result of an inspection, or the latest result of a watch. It returns nil until there is one.
func (q *Query) Report() *Report { return q.report }

// Answer gives a query a report, and notifies its observer. A guest calls it for a query that belongs to no Machine.
func (q *Query) Answer(report *Report) {
	q.report = report
	if q.Observer != nil {
		q.Observer.Changed()
	}
}

// EndQuery ends an inspection or a watch, unless it has ended. It returns the report, which has the answers so far.
func (m *Machine) EndQuery(q *Query) *Report {
	if q.end != nil {
		q.end()
	}
	return q.report
}
