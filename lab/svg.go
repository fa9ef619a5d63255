package lab

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/peerlock/peerlock/internal/command/diagram"
	"github.com/peerlock/peerlock/internal/format/trace"
	"github.com/peerlock/peerlock/lamport"
)

// SVG returns the run as a space-time diagram, in which each arrow runs from a send to its arrival.
func (r *Run) SVG() []byte {
	var lines []trace.Line
	clocks, sentAt := make([]lamport.Clock, len(r.phases)), map[*envelope]uint64{}
	digits := len(fmt.Sprint(len(r.phases) - 1)) // Lanes are sorted by name.
	name := func(node int) string { return fmt.Sprintf("%0*d", digits, node) }
	add := func(node int, l trace.Line) {
		if l.Event == trace.Receive {
			clocks[node].Observe(l.Sent)
		} else {
			clocks[node].Tick()
		}
		l.Node, l.Lamport, l.Time = name(node), clocks[node].Now(), time.Unix(int64(len(lines)), 0)
		lines = append(lines, l)
	}
	const lock = "lock"
	for i, e := range r.events {
		switch l := e.envelope; {
		case e.action == lose:
		case e.action == release:
			add(e.node, trace.Line{Event: trace.Unlock, Name: lock})
		case e.action == crash && r.events[i-1].phases[e.node] == inside:
			add(e.node, trace.Line{Event: diagram.Note, Message: verbs[crash]})
			add(e.node, trace.Line{Event: trace.Lose, Name: lock})
		case l == nil:
			add(e.node, trace.Line{Event: diagram.Note, Message: verbs[e.action]})
		case l.from == l.to:
			add(e.node, trace.Line{Event: diagram.Note, Message: "gets its own " + l.label()})
		default:
			add(e.node, trace.Line{Event: trace.Receive, Peer: name(l.from), Message: l.label(), Sent: sentAt[l]})
		}
		for _, l := range e.sent {
			if sentAt[l] = clocks[e.node].Now() + 1; l.from != l.to {
				add(e.node, trace.Line{Event: trace.Send, Peer: name(l.to), Message: l.label(), Sent: sentAt[l]})
			}
		}
		if e.entered {
			add(e.node, trace.Line{Event: trace.Grant, Name: lock})
		}
	}
	d := diagram.New(lines, "")
	return d.SVG(0, d.Len())
}

// label returns the first word of a message, because no more fits on an arrow.
func (m *message) label() string {
	if end := strings.IndexFunc(m.text, func(r rune) bool { return !unicode.IsLetter(r) }); end > 0 {
		return m.text[:end]
	}
	return m.text
}
