package diagram

import (
	"maps"
	"slices"

	"github.com/peerlock/peerlock/internal/format/trace"
)

// An event is a line of a trace, with its place in a diagram.
type event struct {
	trace.Line
	other   *event // other is the other end of a message, if a trace has it.
	ordered bool   // ordered is true once order has placed the event.
	row     int    // row counts from 1. It is zero if the event is not drawn.
}

// order merges the nodes' events into one sequence. Wall clocks order only the events that causality leaves unordered.
// So no message arrives before it is sent, however wrong the clocks are.
func order(lines []trace.Line) []*event {
	type message struct {
		cluster, from, to, kind, name, part string
		epoch, sent                         uint64
	}
	byNode, sends := map[string][]*event{}, map[message][]*event{}
	for _, line := range lines {
		e := &event{Line: line}
		byNode[e.Node] = append(byNode[e.Node], e)
		if e.Event == trace.Send {
			id := message{e.Cluster, e.Node, e.Peer, e.Message, e.Name, e.Part, e.Epoch, e.Sent}
			sends[id] = append(sends[id], e)
		}
	}
	var queues [][]*event
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		queues = append(queues, byNode[node])
		for _, e := range byNode[node] {
			id := message{e.Cluster, e.Peer, e.Node, e.Message, e.Name, e.Part, e.Epoch, e.Sent}
			if same := sends[id]; e.Event == trace.Receive && len(same) > 0 {
				e.other, same[0].other, sends[id] = same[0], e, same[1:]
			}
		}
	}

	events := make([]*event, 0, len(lines))
	for len(queues) > 0 {
		next := 0
		for i, queue := range queues {
			if queue[0].before(queues[next][0]) {
				next = i
			}
		}
		e := queues[next][0]
		e.ordered, events = true, append(events, e)
		if queues[next] = queues[next][1:]; len(queues[next]) == 0 {
			queues = slices.Delete(queues, next, next+1)
		}
	}
	return events
}

func (e *event) before(f *event) bool {
	if e.awaitsSend() != f.awaitsSend() {
		return f.awaitsSend()
	}
	return e.Time.Before(f.Time)
}

func (e *event) awaitsSend() bool {
	return e.Event == trace.Receive && e.other != nil && !e.other.ordered
}

// A layout puts nodes in lanes and events in rows.
type layout struct {
	lanes  []string
	rows   int
	events []*event
	holds  []span
	drops  []drop
}

// A span is a hold. Its rows are 0 and rows+1 where it reaches beyond the drawing.
type span struct {
	grant    *event
	from, to int
	open     bool // open is true if no trace says when the hold ended.
}

// A drop marks the row at which a view removed a node.
type drop struct {
	node string
	row  int
}

// layOut places all[from:to]. Concurrent messages share rows, but holds and views keep their order.
func layOut(all []*event, from, to int) layout {
	l := layout{events: all[from:to]}
	last := map[string]int{}
	floor, seen := 0, map[viewID]bool{}
	for _, e := range l.events {
		e.row = max(last[e.Node], floor) + 1
		switch e.Event {
		case trace.Receive:
			if e.other != nil {
				e.row = max(e.row, e.other.row+1)
			}
		case trace.View:
			if !seen[e.view()] { // A horizontal line goes above the first node that installs a view.
				seen[e.view()] = true
				floor = l.rows + 1
				e.row = floor + 1
			}
		case trace.Grant, trace.Unlock, trace.Lose:
			floor = e.row - 1
			if e.Event != trace.Grant {
				floor = e.row
			}
		}
		last[e.Node], l.rows = e.row, max(l.rows, e.row)
		for _, node := range append([]string{e.Node, e.Peer}, e.Members...) {
			if node != "" && !slices.Contains(l.lanes, node) {
				l.lanes = append(l.lanes, node)
			}
		}
	}
	slices.Sort(l.lanes)
	l.findHoldsAndDrops(all[:to])
	return l
}

type viewID struct {
	cluster string
	epoch   uint64
}

func (e *event) view() viewID { return viewID{e.Cluster, e.Epoch} }

// findHoldsAndDrops fills in l.holds and l.drops. It includes the holds that began before the first row.
func (l *layout) findHoldsAndDrops(events []*event) {
	var (
		held    []span
		members []string
		seen    = map[viewID]bool{}
	)
	end := func(row int, open bool, ends func(grant *event) bool) {
		held = slices.DeleteFunc(held, func(s span) bool {
			if !ends(s.grant) {
				return false
			}
			if s.to, s.open = row, open; row > 0 && slices.Contains(l.lanes, s.grant.Node) {
				l.holds = append(l.holds, s)
			}
			return true
		})
	}
	for _, e := range events {
		switch e.Event {
		case trace.Grant:
			held = append(held, span{grant: e, from: e.row})
		case trace.Unlock, trace.Lose:
			end(e.row, false, func(g *event) bool {
				return g.Node == e.Node && g.Fence == e.Fence && g.Name == e.Name && g.Part == e.Part
			})
		case trace.View:
			if seen[e.view()] {
				continue
			}
			for _, node := range members {
				if slices.Contains(e.Members, node) {
					continue
				}
				end(e.row-1, true, func(g *event) bool { return g.Node == node })
				if e.row > 0 && slices.Contains(l.lanes, node) {
					l.drops = append(l.drops, drop{node, e.row - 1})
				}
			}
			seen[e.view()], members = true, e.Members
		}
	}
	end(l.rows+1, true, func(*event) bool { return true })
}
