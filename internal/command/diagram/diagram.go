// Package diagram draws traces as a space-time diagram: it orders the events, lays them out in
// lanes and rows, and writes SVG.
package diagram

import (
	"slices"

	"github.com/peerlock/peerlock/internal/format/trace"
)

// Note is an event that no trace has: its Message is written beside its node.
const Note trace.Event = "note"

// A Diagram is the events of some nodes, in an order that follows cause and effect.
type Diagram struct{ events []*event }

// New merges the lines of any number of nodes. Unless only is empty, it leaves other locks out.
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

// SVG draws the events from one index up to another.
func (d Diagram) SVG(from, to int) []byte {
	for _, e := range d.events {
		e.row = 0 // An earlier drawing may have placed it.
	}
	return draw(layOut(d.events, from, to))
}
