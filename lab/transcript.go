package lab

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	laneWidth = 5
	maxRows   = 200 // A longer transcript loses its middle.
)

// String returns the steps so far beside a space-time diagram, the messages in flight, and the error if any.
// Time runs down, and each arrow is drawn in the row where its message arrives.
func (r *Run) String() string {
	if r.err != nil {
		return strings.TrimRight(r.err.Error()+"\n\n"+r.transcript(), "\n")
	}
	return r.transcript()
}

func (r *Run) transcript() string {
	if len(r.phases) == 0 {
		return ""
	}
	head := ""
	for node := range r.phases {
		head += fmt.Sprintf("%-*d", laneWidth, node)
	}
	var rows []string
	for i, e := range r.events {
		if i == r.cycleStart && i > 0 {
			rows = append(rows, "and then, for ever:")
		}
		if e.action != boot || e.sent != nil {
			rows = append(rows, e.lanes()+e.words())
		}
	}
	if cut := len(rows) - maxRows; cut > 0 {
		rows = slices.Replace(rows, maxRows/2, maxRows/2+cut, fmt.Sprintf("(%d more steps)", cut))
	}
	rows = slices.Insert(rows, 0, head+"(| idle, : waiting, # inside)")
	for _, l := range r.network[:min(len(r.network), maxRows)] {
		rows = append(rows, fmt.Sprintf("in flight from %d to %d: %s", l.from, l.to, l.text))
	}
	return strings.Join(rows, "\n")
}

// lanes draws an event's row of the diagram.
func (e *event) lanes() string {
	row := bytes.Repeat([]byte{' '}, len(e.phases)*laneWidth)
	if l := e.envelope; l != nil && l.from != l.to {
		left, right := min(l.from, l.to)*laneWidth+1, max(l.from, l.to)*laneWidth-1
		copy(row[left:], bytes.Repeat([]byte{'-'}, right-left+1))
		tip, at := byte('>'), right
		if l.to < l.from {
			tip, at = '<', left
		}
		if row[at] = tip; e.action == lose {
			row[at] = 'x'
		}
	}
	for node, p := range e.phases {
		if row[node*laneWidth] == ' ' {
			row[node*laneWidth] = byte(p)
		}
	}
	if e.action == crash {
		row[e.node*laneWidth] = 'X'
	}
	return string(row)
}

func (e *event) words() string {
	var did []string
	switch e.action {
	case lose:
		return fmt.Sprintf("%s from %d to %d is lost", e.envelope.text, e.envelope.from, e.node)
	case deliver:
		did = append(did, fmt.Sprintf("gets %s from %d", e.envelope.text, e.envelope.from))
	default:
		did = append(did, verbs[e.action])
	}
	var to []int
	for i, l := range e.sent {
		if to = append(to, l.to); i+1 == len(e.sent) || e.sent[i+1].text != l.text || slices.Contains(to, e.sent[i+1].to) {
			did, to = append(did, fmt.Sprintf("sends %s to %s", l.text, list(to))), nil
		}
	}
	if e.entered {
		did = append(did, "enters")
	}
	return fmt.Sprintf("%d %s", e.node, strings.Join(did, "; "))
}

var verbs = map[action]string{boot: "starts", request: "asks", release: "leaves", crash: "crashes"}

// nodesIn names the nodes in a phase, as in "node 1 is" or "nodes 0 and 1 are".
func nodesIn(phases []phase, p phase) string {
	var nodes []int
	for node := range phases {
		if phases[node] == p {
			nodes = append(nodes, node)
		}
	}
	if len(nodes) == 1 {
		return "node " + list(nodes) + " is"
	}
	return "nodes " + list(nodes) + " are"
}

func list(nodes []int) (text string) {
	for i, node := range nodes {
		if i == len(nodes)-1 && i > 0 {
			text += " and "
		} else if i > 0 {
			text += ", "
		}
		text += strconv.Itoa(node)
	}
	return text
}
