package diagram

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/format/trace"
)

// awkward is a name that a terminal or a browser would act on.
const awkward = "</text><b a=\"'\">&\x1b[2J\u009b\u202e\n\t"

// story has a hold on a, a hand-over to b, and b's death. The clock of b is an hour behind.
func story(a, name string) []trace.Line {
	lines := []trace.Line{
		{Node: a, Event: trace.View, Epoch: 1, Members: []string{a, "b"}},
		{Node: "b", Event: trace.View, Epoch: 1, Members: []string{a, "b"}},
		{Node: a, Event: trace.Grant, Epoch: 1, Name: name, Fence: 1},
		{Node: "b", Event: trace.Send, Epoch: 1, Name: name, Peer: a, Message: "request", Sent: 1},
		{Node: a, Event: trace.Receive, Epoch: 1, Name: name, Peer: "b", Message: "request", Sent: 1},
		{Node: a, Event: trace.Unlock, Epoch: 1, Name: name, Fence: 1},
		{Node: a, Event: trace.Send, Epoch: 1, Name: name, Peer: "b", Message: "reply", Sent: 3},
		{Node: "b", Event: trace.Receive, Epoch: 1, Name: name, Peer: a, Message: "reply", Sent: 3},
		{Node: "b", Event: trace.Grant, Epoch: 1, Name: name, Fence: 5},
		{Node: a, Event: trace.Send, Epoch: 1, Name: "other", Peer: "b", Message: name, Sent: 4},
		{Node: a, Event: trace.View, Epoch: 2, Members: []string{a}},
		{Node: a, Event: trace.Grant, Epoch: 2, Name: name, Fence: 9},
	}
	for i := range lines {
		lines[i].Time = time.Unix(int64(i), 0)
		if lines[i].Node == "b" {
			lines[i].Time = lines[i].Time.Add(-time.Hour)
		}
	}
	return lines
}

func TestLayoutFollowsCauseNotClocks(t *testing.T) {
	events := order(story("a", "job"))
	l := layOut(events, 0, len(events))
	arrows := 0
	for _, e := range l.events {
		if e.Event == trace.Receive {
			require.Greater(t, e.row, e.other.row)
			arrows++
		}
	}
	require.Equal(t, 2, arrows)
	require.Len(t, l.holds, 3)
	for i := range 2 {
		require.Less(t, l.holds[i].to, l.holds[i+1].from)
	}
	require.Equal(t, []drop{{"b", l.holds[1].to}}, l.drops)
	require.True(t, l.holds[1].open)
}

func TestEveryWindowOfADiagramIsPlainSVG(t *testing.T) {
	lines := story(awkward, awkward)
	for from := range lines {
		for to := from + 1; to <= len(lines); to++ {
			svg := New(lines, "").SVG(from, to)
			require.NotRegexp(t, "[\x1b\u009b\u202e\t]|NaN|Inf", string(svg))
			for decoder := xml.NewDecoder(bytes.NewReader(svg)); ; {
				token, err := decoder.Token()
				if errors.Is(err, io.EOF) {
					break
				}
				require.NoError(t, err)
				if element, ok := token.(xml.StartElement); ok {
					require.Contains(t, []string{"svg", "title", "style", "rect", "path", "circle", "text"}, element.Name.Local)
				}
			}
		}
	}
}

func TestOrderEndsOnTracesThatContradictEachOther(t *testing.T) {
	require.Len(t, order([]trace.Line{
		{Node: "a", Event: trace.Receive, Peer: "b"}, {Node: "a", Event: trace.Send, Peer: "b"},
		{Node: "b", Event: trace.Receive, Peer: "a"}, {Node: "b", Event: trace.Send, Peer: "a"},
	}), 4)
}

func TestOneLockKeepsTheViews(t *testing.T) {
	lines := story("a", "job")
	require.True(t, New(lines, "").Mentions("other"))
	d := New(lines, "job")
	require.False(t, d.Mentions("other"))
	require.Equal(t, len(lines)-1, d.Len())
	require.Contains(t, string(d.SVG(0, d.Len())), "view 2")
}
