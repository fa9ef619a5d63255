package history

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/peerlock/peerlock/internal/wire"
)

// A log holds up to MaxRecords records, whose sizes add up to at most MaxBytes.
const (
	MaxRecords = 4096
	MaxBytes   = 1 << 20
)

// never is earlier than any reading of the clock, by more than any age in a message.
const never wire.Time = -wire.Never / 2

// An entry is a record in a log. Its times replace the record's Age and Held.
type entry struct {
	Record
	start, end wire.Time // end is wire.Never while the record is Open.
	position   uint64    // position is higher for each entry that was stored later.
	unsent     bool      // unsent is true if this node has yet to send this version to the others.
	received   wire.Time // received is when another member last sent the record to this node, or never.
}

// at returns the record as of a time.
func (e *entry) at(now wire.Time) Record {
	r := e.Record
	r.Age, r.Held = now-e.start, min(e.end, now)-e.start
	return r
}

// weight is the entry's share of a log. A log's weights add up to at most MaxBytes.
func (e *entry) weight() int { return max(e.Size(), MaxBytes/MaxRecords) }

// A log stores records within its limits.
//
// Its invariants are that entries is sorted by position, and that byKey and weight match it.
type log struct {
	entries  []*entry
	byKey    map[Key]*entry
	weight   int
	position uint64 // position is that of the latest entry.

	began   wire.Time // began is the time before which nothing is known.
	thinned wire.Time // thinned is the time of the latest event that was left out, or never.
}

// put stores a record, or merges it with the version that the log has. The caller must then call trim.
func (l *log) put(r Record, now wire.Time) *entry {
	start, end := now-r.Age, wire.Never
	if r.Stage != Open {
		end = min(start+r.Held, now)
	}
	e := l.byKey[r.Key]
	if e == nil {
		l.position++
		e = &entry{Record: r, start: start, end: end, position: l.position, received: never}
		l.entries, l.byKey[r.Key] = append(l.entries, e), e
		l.weight += e.weight()
		return e
	}
	l.weight -= e.weight()
	other := r
	if r.overrules(&e.Record) {
		other, e.Record, e.end = e.Record, r, end
	} else if !e.overrules(&r) {
		e.end = min(e.end, end)
	}
	// A message's delay only makes a time later, so the earliest is the best.
	e.start = min(e.start, start)
	e.Waited, e.Behind, e.Purpose = max(e.Waited, other.Waited), cmp.Or(e.Behind, other.Behind), max(e.Purpose, other.Purpose)
	l.weight += e.weight()
	return e
}

func (l *log) remove(drop func(*entry) bool) {
	l.entries = slices.DeleteFunc(l.entries, func(e *entry) bool {
		if !drop(e) {
			return false
		}
		delete(l.byKey, e.Key)
		l.weight -= e.weight()
		return true
	})
}

// trim drops a quarter of a log that is over its limits (H5). Dropping so much at once spreads the cost of sorting.
func (l *log) trim(now wire.Time) {
	if l.weight <= MaxBytes {
		return
	}
	room := MaxBytes * 3 / 4
	for _, e := range byWorth(l.entries) {
		if room -= e.weight(); room < 0 {
			l.thinned = max(l.thinned, min(e.end, now))
			delete(l.byKey, e.Key)
		}
	}
	l.remove(func(e *entry) bool { return l.byKey[e.Key] == nil })
}

func (l *log) find(f Filter, now wire.Time) (records []Record) {
	for _, e := range l.entries {
		if strings.HasPrefix(e.Name, f.Prefix) && now-min(e.end, now) <= f.Within {
			records = append(records, e.at(now))
		}
	}
	return records
}

// A class is the records of one sort and of about one length.
type class struct {
	typ        Type
	purpose    wire.Purpose
	lost, open bool
	magnitude  int // magnitude rises by one for each factor of four in the length.
}

// A group is the records of a class whose names have something in common.
type group struct {
	class
	name string
}

func (e *entry) class() class {
	c := class{typ: e.Type, purpose: e.Purpose, lost: e.Reason != wire.NotLost, open: e.Stage == Open}
	if !c.open {
		c.magnitude = (bits.Len64(uint64(max(e.end-e.start, e.Waited)/time.Second)) + 1) / 2
	}
	return c
}

// stem returns the first word of a name, such as "invoice" for "invoice/42".
func stem(name string) string {
	if i := strings.IndexFunc(name, func(r rune) bool { return !unicode.IsLetter(r) }); i >= 0 {
		return name[:i]
	}
	return name
}

// byWorth returns entries in the order in which they deserve room. Classes take turns. Within a class the stems take turns,
// and within a stem the names do. Within a name, the newest record comes first.
func byWorth(entries []*entry) []*entry {
	order := slices.Clone(entries)
	slices.SortFunc(order, func(a, b *entry) int { return cmp.Or(cmp.Compare(b.end, a.end), cmp.Compare(b.position, a.position)) })
	order = takeTurns(order, func(name string) string { return name })
	order = takeTurns(order, stem)
	return takeTurns(order, func(string) string { return "" })
}

// takeTurns interleaves groups so that each has had the same weight at any point. It keeps the order within a group.
func takeTurns(order []*entry, groupName func(string) string) []*entry {
	used := map[group]uint64{}
	turns := make([]uint64, len(order)) // A turn has the weight so far in its high half, and the entry's index in its low half.
	for i, e := range order {
		g := group{e.class(), groupName(e.Name)}
		before := used[g]
		turns[i], used[g] = before<<32|uint64(i), before+uint64(e.weight())
	}
	slices.Sort(turns)
	next := make([]*entry, len(order))
	for i, turn := range turns {
		next[i] = order[uint32(turn)]
	}
	return next
}
