package shares

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

func TestARecordReadsAsText(t *testing.T) {
	r := &record{id: 7, node: 9, count: 64, sequence: 2, acked: 3, priority: 1, owns: set{{0, 21}, {40, 40}}}
	notes := notesOf(r.id, 5, r.text())
	require.Equal(t, []string{"caller=7 version=5 chunk=1 of=1 node=9 count=64 sequence=2 acked=3 priority=1 owns=0-21,40 avoids="}, notes)
	require.Equal(t, []*record{r}, parseRegistry(notes))
}

func TestTheNewestWholeRecordCounts(t *testing.T) {
	const huge = 1<<64 - 2
	old, next := &record{id: huge, count: MaxParts}, &record{id: huge, count: MaxParts}
	for part := 0; part < MaxParts; part += 2 {
		old.owns.add(part)
		next.owns.add(part + 1)
	}
	oldNotes, nextNotes := notesOf(huge, huge, old.text()), notesOf(huge, huge+1, next.text())
	for _, note := range nextNotes {
		require.LessOrEqual(t, len(note), wire.MaxNote)
	}
	slices.Reverse(nextNotes)
	require.Empty(t, parseRegistry(nextNotes[1:]))
	require.Equal(t, []*record{old}, parseRegistry(slices.Concat(oldNotes, nextNotes[1:])))
	require.Equal(t, []*record{next}, parseRegistry(slices.Concat(oldNotes, nextNotes)))
	require.Equal(t, []*record{next}, parseRegistry(slices.Concat(nextNotes, nextNotes[:1])))
}

const goodNote = "caller=7 version=5 chunk=1 of=1 node=9 count=64 sequence=2 acked=3 priority=1 owns=0-21,40 avoids=3"

func TestANoteThatIsNoRecordIsSkipped(t *testing.T) {
	require.Len(t, parseRegistry([]string{"", "backup", goodNote}), 1)
	for _, change := range [][2]string{
		{"0-21,40", "40,0-21"}, {"0-21", "21-0"}, {",40", ",64"}, {",40", ","}, {"0-21", "-1"},
		{"of=1", "of=2"}, {"count=64", "count=-1"}, {" avoids=3", ""}, {"priority", "bad"},
	} {
		require.Empty(t, parseRegistry([]string{strings.Replace(goodNote, change[0], change[1], 1)}), change)
	}
}

// Anybody may read the registry's lock with any note, and no caller may panic at that.
func FuzzRegistry(f *testing.F) {
	f.Add(goodNote)
	f.Add("caller=7 version=5 chunk=1 of=1 node=9 count=0 sequence=18446744073709551615 acked=1 priority=0 owns= avoids=")
	f.Add("caller=7 version=5 chunk=1 of=1 node=9 count=99999999999 sequence=0 acked=9 priority=18446744073709551615 owns=0-15999 avoids=0-15999")
	f.Fuzz(func(t *testing.T, note string) {
		c := New(Config{Count: 8, Loads: new(Loads)})
		c.Join(1, lease, nil, 0)
		c.Step(0)
		c.Observe([]string{note}, 0)
		for _, part := range c.Step(0).Start {
			require.Less(t, part, 8)
		}
	})
}
