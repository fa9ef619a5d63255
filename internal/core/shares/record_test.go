package shares

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

func TestARecordReadsAsText(t *testing.T) {
	r := &record{id: 7, node: 9, count: 64, ticket: 2, seen: 3, bid: 1, claims: set{{0, 21}, {40, 40}}}
	notes := notesOf(r.id, 5, r.text())
	require.Equal(t, []string{"caller=7 version=5 piece=1 of=1 node=9 count=64 ticket=2 seen=3 bid=1 claims=0-21,40 avoids="}, notes)
	require.Equal(t, []*record{r}, parseRoll(notes))
}

func TestTheNewestWholeRecordCounts(t *testing.T) {
	const huge = 1<<64 - 2
	old, next := &record{id: huge, count: MaxParts}, &record{id: huge, count: MaxParts}
	for part := 0; part < MaxParts; part += 2 {
		old.claims.add(part)
		next.claims.add(part + 1)
	}
	oldNotes, nextNotes := notesOf(huge, huge, old.text()), notesOf(huge, huge+1, next.text())
	for _, note := range nextNotes {
		require.LessOrEqual(t, len(note), wire.MaxNote)
	}
	slices.Reverse(nextNotes)
	require.Empty(t, parseRoll(nextNotes[1:]))
	require.Equal(t, []*record{old}, parseRoll(slices.Concat(oldNotes, nextNotes[1:])))
	require.Equal(t, []*record{next}, parseRoll(slices.Concat(oldNotes, nextNotes)))
	require.Equal(t, []*record{next}, parseRoll(slices.Concat(nextNotes, nextNotes[:1])))
}

const goodNote = "caller=7 version=5 piece=1 of=1 node=9 count=64 ticket=2 seen=3 bid=1 claims=0-21,40 avoids=3"

func TestANoteThatIsNoRecordIsSkipped(t *testing.T) {
	require.Len(t, parseRoll([]string{"", "backup", goodNote}), 1)
	for _, change := range [][2]string{
		{"0-21,40", "40,0-21"}, {"0-21", "21-0"}, {",40", ",64"}, {",40", ","}, {"0-21", "-1"},
		{"of=1", "of=2"}, {"count=64", "count=-1"}, {" avoids=3", ""}, {"bid", "bad"},
	} {
		require.Empty(t, parseRoll([]string{strings.Replace(goodNote, change[0], change[1], 1)}), change)
	}
}

// Anybody may read the roll's lock with any note, and no caller may panic at that.
func FuzzRoll(f *testing.F) {
	f.Add(goodNote)
	f.Add("caller=7 version=5 piece=1 of=1 node=9 count=0 ticket=18446744073709551615 seen=1 bid=0 claims= avoids=")
	f.Add("caller=7 version=5 piece=1 of=1 node=9 count=99999999999 ticket=0 seen=9 bid=18446744073709551615 claims=0-15999 avoids=0-15999")
	f.Fuzz(func(t *testing.T, note string) {
		c := New(Config{Count: 8, Loads: new(Loads)})
		c.Join(1, lease, nil, 0)
		c.Step(0)
		c.Roll([]string{note}, 0)
		for _, part := range c.Step(0).Start {
			require.Less(t, part, 8)
		}
	})
}
