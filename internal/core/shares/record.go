package shares

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/peerlock/peerlock/internal/wire"
)

// MaxParts is the highest count of a share. It is a little below the number of locks that a guest may hold or wait for.
const MaxParts = 16_000

// A record is what one caller publishes in the registry.
type record struct {
	id       uint64 // id is random, and new each time that the caller joins.
	node     uint64 // node is the same for all callers of one node.
	count    int    // count says which parts the caller can run: those below it.
	sequence uint64 // sequence orders callers by age. A caller that joins takes a number above all in the registry.
	acked    uint64 // acked is the highest sequence that the caller has acknowledged, or zero until it is active (P1).
	priority uint64 // priority ranks the caller for the parts that do not divide evenly (P4).
	owns     set    // owns has the parts that the caller owns (P3).
	avoids   set    // avoids has the parts that the caller asks the others to run (P5).
}

func (r *record) active() bool { return r.acked > 0 }

func olderFirst(a, b *record) int {
	return cmp.Or(cmp.Compare(a.sequence, b.sequence), cmp.Compare(a.id, b.id))
}

// text encodes the record without its id. The id is in the header of each note.
func (r *record) text() string {
	return fmt.Sprintf("node=%d count=%d sequence=%d acked=%d priority=%d owns=%v avoids=%v",
		r.node, r.count, r.sequence, r.acked, r.priority, r.owns, r.avoids)
}

func parseRecord(id uint64, text string) (*record, error) {
	f := fields{rest: text}
	r := &record{id: id, node: f.number("node"), count: int(min(f.number("count"), MaxParts))}
	r.sequence, r.acked, r.priority = f.number("sequence"), f.number("acked"), f.number("priority")
	r.owns, r.avoids = f.set("owns", r.count), f.set("avoids", r.count)
	return r, f.err
}

// notesOf splits the text of a record into chunks, and returns one note for each chunk.
func notesOf(id, version uint64, text string) (notes []string) {
	const maxHeader = 96
	chunks := slices.Collect(slices.Chunk([]byte(text), wire.MaxNote-maxHeader))
	for i, chunk := range chunks {
		notes = append(notes, fmt.Sprintf("caller=%d version=%d chunk=%d of=%d %s", id, version, i+1, len(chunks), chunk))
	}
	return notes
}

// A chunk is one note of a record.
type chunk struct {
	id, version, number, of uint64
	text                    string
}

// parseRegistry returns the newest complete record of each caller. It skips every note that is not a chunk of a record.
func parseRegistry(notes []string) (registry []*record) {
	chunks := make([]chunk, 0, len(notes))
	for _, note := range notes {
		f := fields{rest: note}
		p := chunk{id: f.number("caller"), version: f.number("version"), number: f.number("chunk"), of: f.number("of")}
		if p.text = f.rest; f.err == nil {
			chunks = append(chunks, p)
		}
	}
	slices.SortFunc(chunks, func(a, b chunk) int {
		return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(b.version, a.version), cmp.Compare(a.number, b.number))
	})
	chunks = slices.Compact(chunks) // During a guest's failover, two hosts may list the same hold.
	for len(chunks) > 0 {
		first, n := chunks[0], 0
		var text strings.Builder
		for ; n < len(chunks) && chunks[n].id == first.id && chunks[n].version == first.version; n++ {
			text.WriteString(chunks[n].text)
		}
		chunks = chunks[n:]
		superseded := len(registry) > 0 && registry[len(registry)-1].id == first.id
		if superseded || uint64(n) != first.of {
			continue
		}
		if r, err := parseRecord(first.id, text.String()); err == nil {
			registry = append(registry, r)
		}
	}
	return registry
}

// fields reads a text of the form "key=value key=value", and keeps the errors that it finds.
type fields struct {
	rest string
	err  error
}

func (f *fields) next(key string) string {
	var field string
	field, f.rest, _ = strings.Cut(f.rest, " ")
	found, value, _ := strings.Cut(field, "=")
	if found != key {
		f.err = errors.Join(f.err, fmt.Errorf("the field %q is missing", key))
	}
	return value
}

func (f *fields) number(key string) uint64 {
	n, err := strconv.ParseUint(f.next(key), 10, 64)
	f.err = errors.Join(f.err, err)
	return n
}

func (f *fields) set(key string, count int) set {
	s, err := parseSet(f.next(key), count)
	f.err = errors.Join(f.err, err)
	return s
}
