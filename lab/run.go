package lab

import (
	"fmt"
	"slices"
)

const maxNodes = 32

// A Run is some nodes that take only the steps that you choose. Print it to see what has happened.
//
// After a step that is not possible or goes wrong, the others do nothing, and [Run.Err] says why.
// A Run is not safe for concurrent use.
type Run struct {
	nodes  []*instance
	phases []phase
	mail   []*letter // In flight, oldest first.
	sent   int       // How many messages have gone from one node to another.
	events []*event
	again  int // If not zero, the events from this one on repeat for ever.
	err    error
}

type letter struct {
	from int
	*message
}

// An event is a step that has been taken.
type event struct {
	action  action
	node    int
	letter  *letter // That it delivers or loses.
	sent    []*letter
	entered bool
	phases  []phase // Afterwards.
}

// Start starts from 2 to 32 nodes.
func Start(a Algorithm, nodes int) *Run {
	switch {
	case a.start == nil:
		return &Run{err: errUndefined}
	case nodes < 2 || nodes > maxNodes:
		return &Run{err: fmt.Errorf("lab: %d nodes: use 2 to %d", nodes, maxNodes)}
	}
	r := &Run{phases: slices.Repeat([]phase{idle}, nodes)}
	for node := 0; node < nodes && r.err == nil; node++ {
		r.nodes = append(r.nodes, &instance{algorithm: a, self: node, n: nodes, effects: effects{detail: shown}})
		r.step(boot, node, -1)
	}
	return r
}

// Request has a node ask for the critical section.
func (r *Run) Request(node int) {
	if r.expect(r.allows(request, node), "Request(%d): only a node that neither waits nor is inside can ask", node) {
		r.step(request, node, -1)
	}
}

// Release has a node leave the critical section.
func (r *Run) Release(node int) {
	if r.expect(r.allows(release, node), "Release(%d): that node is not inside", node) {
		r.step(release, node, -1)
	}
}

// Deliver delivers the first message that is in flight from one node to another.
func (r *Run) Deliver(from, to int) {
	if at := r.first(from, to); r.expect(at >= 0, "Deliver(%d, %d): no such message is in flight", from, to) {
		r.step(deliver, to, at)
	}
}

// Delay puts the first message that is in flight from one node to another behind the rest, which then overtake it.
func (r *Run) Delay(from, to int) {
	if at := r.first(from, to); r.expect(at >= 0, "Delay(%d, %d): no such message is in flight", from, to) {
		l := r.mail[at]
		r.mail = append(slices.Delete(r.mail, at, at+1), l)
	}
}

// Inside reports whether a node is in the critical section.
func (r *Run) Inside(node int) bool { return r.allows(release, node) }

// Err returns why the run has ended, or nil if it can go on. It is [ErrExclusion] once two nodes are inside.
func (r *Run) Err() error { return r.err }

func (r *Run) first(from, to int) int {
	return slices.IndexFunc(r.mail, func(l *letter) bool { return l.from == from && l.to == to })
}

func (r *Run) allows(a action, node int) bool {
	return node >= 0 && node < len(r.phases) &&
		(a != request || r.phases[node] == idle) && (a != release || r.phases[node] == inside)
}

// expect reports whether the run can go on.
func (r *Run) expect(ok bool, format string, args ...any) bool {
	if !ok && r.err == nil {
		r.err = fmt.Errorf("lab: %s", fmt.Sprintf(format, args...))
	}
	return r.err == nil
}

// record does all of a step that is not the node's own work. It takes the letter at this place, unless that is -1.
func (r *Run) record(a action, node, at int) *event {
	e := &event{action: a, node: node}
	switch a {
	case request:
		r.phases[node] = waiting
	case release:
		r.phases[node] = idle
	case crash:
		r.phases[node] = dead
		r.mail = slices.DeleteFunc(r.mail, func(l *letter) bool { return l.to == node })
	case deliver, lose:
		e.letter = r.mail[at]
		r.mail = slices.Delete(r.mail, at, at+1)
	}
	e.phases, r.events = slices.Clone(r.phases), append(r.events, e)
	return e
}

func (r *Run) step(a action, node, at int) {
	e, n, in := r.record(a, node, at), r.nodes[node], input{action: a}
	switch a {
	case lose, crash:
		return
	case deliver:
		in.from, in.message = e.letter.from, e.letter.message
	}
	if r.err = guard(node, func() { n.call(in) }); r.err != nil {
		return
	}
	for _, m := range n.sent {
		l := &letter{node, m}
		if e.sent = append(e.sent, l); r.phases[m.to] != dead {
			r.mail = append(r.mail, l)
		}
		if m.to != node {
			r.sent++
		}
	}
	if e.entered = n.entered; e.entered {
		r.phases[node], e.phases[node] = inside, inside
		r.err = exclusion(r.phases)
	}
}
