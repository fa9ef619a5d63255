// Package diagram draws traces as a space-time diagram: it orders the events, lays them out in
// lanes and rows, and writes SVG.
package diagram

import (
	"slices"

	"github.com/peerlock/peerlock/internal/format/trace"
)

// Note is an event that occurs in no trace. Its Message is drawn as a comment beside its node.
const Note trace.Event = "note"

// A Diagram holds the events of some nodes, in causal order.
type Diagram struct{ events []*event }

// New merges the trace lines of any number of nodes. If only is not empty, it omits the events of all other locks.
func New(lines []trace.Line, only string) Diagram {
	other := func(l trace.Line) bool { return only != "" && l.Name != "" && l.Name != only }
	return Diagram{order(slices.DeleteFunc(slices.Clone(lines), other))}
}

// Len returns the number of events.
func (d Diagram) Len() int { return len(d.events) }

// Mentions reports whether any event is about the lock of this name.
func (d Diagram) Mentions(name string) bool {
	return slices.ContainsFunc(d.events, func(e *event) bool { return e.Name == name })
}

// SVG draws the events with indexes in [from, to).
func (d Diagram) SVG(from, to int) []byte {
	for _, e := range d.events {
		e.row = 0 // An earlier drawing may have placed it.
	}
	return draw(layOut(d.events, from, to))
}
