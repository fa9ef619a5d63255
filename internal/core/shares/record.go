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

// MaxParts is the highest count. A guest may hold and wait for a little more.
const MaxParts = 16_000

// A record is what one caller tells the others.
type record struct {
	id     uint64 // It is random, and new each time that the caller joins.
	node   uint64 // It is the same for all callers of one node.
	count  int    // The caller can run the parts below it.
	ticket uint64 // It is above every ticket that was on the roll when the caller joined, so lower means older.
	seen   uint64 // The highest ticket that the caller has acknowledged (P1). It is zero until the caller is active.
	bid    uint64 // It ranks the caller for the parts that do not divide evenly (P4).
	claims set    // The parts that the caller owns (P3).
	avoids set    // The parts that the caller would rather not run (P5).
}

func (r *record) active() bool { return r.seen > 0 }

func olderFirst(a, b *record) int {
	return cmp.Or(cmp.Compare(a.ticket, b.ticket), cmp.Compare(a.id, b.id))
}

// text returns all of the record but its id, which is in the header of each note.
func (r *record) text() string {
	return fmt.Sprintf("node=%d count=%d ticket=%d seen=%d bid=%d claims=%v avoids=%v",
		r.node, r.count, r.ticket, r.seen, r.bid, r.claims, r.avoids)
}

func parseRecord(id uint64, text string) (*record, error) {
	f := fields{rest: text}
	r := &record{id: id, node: f.number("node"), count: int(min(f.number("count"), MaxParts))}
	r.ticket, r.seen, r.bid = f.number("ticket"), f.number("seen"), f.number("bid")
	r.claims, r.avoids = f.set("claims", r.count), f.set("avoids", r.count)
	return r, f.err
}

// notesOf cuts the text of a record into pieces that each fit in a note.
func notesOf(id, version uint64, text string) (notes []string) {
	const headerRoom = 96
	pieces := slices.Collect(slices.Chunk([]byte(text), wire.MaxNote-headerRoom))
	for i, piece := range pieces {
		notes = append(notes, fmt.Sprintf("caller=%d version=%d piece=%d of=%d %s", id, version, i+1, len(pieces), piece))
	}
	return notes
}

// A piece is one note of a record.
type piece struct {
	id, version, number, of uint64
	text                    string
}

// parseRoll returns the newest whole record of each caller. It skips the notes that are not pieces of one.
func parseRoll(notes []string) (roll []*record) {
	pieces := make([]piece, 0, len(notes))
	for _, note := range notes {
		f := fields{rest: note}
		p := piece{id: f.number("caller"), version: f.number("version"), number: f.number("piece"), of: f.number("of")}
		if p.text = f.rest; f.err == nil {
			pieces = append(pieces, p)
		}
	}
	slices.SortFunc(pieces, func(a, b piece) int {
		return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(b.version, a.version), cmp.Compare(a.number, b.number))
	})
	pieces = slices.Compact(pieces) // A hold that is passing to another host may be listed by both.
	for len(pieces) > 0 {
		first, n := pieces[0], 0
		var text strings.Builder
		for ; n < len(pieces) && pieces[n].id == first.id && pieces[n].version == first.version; n++ {
			text.WriteString(pieces[n].text)
		}
		pieces = pieces[n:]
		superseded := len(roll) > 0 && roll[len(roll)-1].id == first.id
		if superseded || uint64(n) != first.of {
			continue
		}
		if r, err := parseRecord(first.id, text.String()); err == nil {
			roll = append(roll, r)
		}
	}
	return roll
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
