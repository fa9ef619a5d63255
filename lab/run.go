package lab

import (
	"fmt"
	"slices"
)

const maxNodes = 32

// A Run is a set of nodes that take only the steps that you choose. Print it to see what has happened.
//
// After a step that is impossible or fails, all further steps do nothing, and [Run.Err] says why.
// A Run is not safe for concurrent use.
type Run struct {
	nodes      []*instance
	phases     []phase
	network    []*envelope // network holds the messages in flight, oldest first.
	sent       int         // sent counts the messages from one node to another.
	events     []*event
	cycleStart int // cycleStart, if not zero, is the index of the first event of a cycle that repeats for ever.
	err        error
}

type envelope struct {
	from int
	*message
}

// An event is a step that has been taken.
type event struct {
	action   action
	node     int
	envelope *envelope // envelope is the message that the step delivers or loses.
	sent     []*envelope
	entered  bool
	phases   []phase // phases holds each node's phase after the step.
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

// Delay moves the oldest message in flight from one node to another to the back of the queue, so that later messages
// overtake it.
func (r *Run) Delay(from, to int) {
	if at := r.first(from, to); r.expect(at >= 0, "Delay(%d, %d): no such message is in flight", from, to) {
		l := r.network[at]
		r.network = append(slices.Delete(r.network, at, at+1), l)
	}
}

// Inside reports whether a node is in the critical section.
func (r *Run) Inside(node int) bool { return r.allows(release, node) }

// Err returns why the run has ended, or nil if it can go on. It is [ErrExclusion] once two nodes are inside.
func (r *Run) Err() error { return r.err }

func (r *Run) first(from, to int) int {
	return slices.IndexFunc(r.network, func(l *envelope) bool { return l.from == from && l.to == to })
}

func (r *Run) allows(a action, node int) bool {
	if node < 0 || node >= len(r.phases) {
		return false
	}
	switch a {
	case request:
		return r.phases[node] == idle
	case release:
		return r.phases[node] == inside
	default:
		return true
	}
}

// expect ends the run with an error unless ok is true. It reports whether the run can go on.
func (r *Run) expect(ok bool, format string, args ...any) bool {
	if !ok && r.err == nil {
		r.err = fmt.Errorf("lab: %s", fmt.Sprintf(format, args...))
	}
	return r.err == nil
}

// record logs a step and updates the phases and the network, but does not run the node's code. The at argument is the
// index of the message that the step delivers or loses, or -1.
func (r *Run) record(a action, node, at int) *event {
	e := &event{action: a, node: node}
	switch a {
	case request:
		r.phases[node] = waiting
	case release:
		r.phases[node] = idle
	case crash:
		r.phases[node] = dead
		r.network = slices.DeleteFunc(r.network, func(l *envelope) bool { return l.to == node })
	case deliver, lose:
		e.envelope = r.network[at]
		r.network = slices.Delete(r.network, at, at+1)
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
		in.from, in.message = e.envelope.from, e.envelope.message
	}
	if r.err = guard(node, func() { n.call(in) }); r.err != nil {
		return
	}
	for _, m := range n.sent {
		l := &envelope{node, m}
		if e.sent = append(e.sent, l); r.phases[m.to] != dead {
			r.network = append(r.network, l)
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
