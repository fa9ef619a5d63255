// Package lab is a kit for a course on distributed mutual exclusion. You write an algorithm, and the lab finds its
// bugs.
//
// Implement [Node], with messages of your own, and wrap it with [Define]. Then:
//
//   - [Check] tries every interleaving of a few nodes, and shows the shortest run that goes wrong.
//   - [Start] lets you choose each step by hand.
//   - [Measure] counts messages and delays for each entry.
//
// All three also take [RicartAgrawala] and [TokenRing]. Nothing here opens a socket, and an algorithm
// written for the lab cannot run in a real cluster. The exercises are in docs/lab.md.
package lab

import "errors"

// A Node is one node's part of an algorithm whose messages have the type M. Its methods are called one at a time. A
// method changes the node's fields, may call [Env.Send] and [Env.Enter], and returns. It must not block: to wait for a
// message, return.
//
// The node's state is everything reachable from its fields, and must include no function or channel. A field with the
// tag `state:"-"` is not part of the state, and must not affect any decision.
//
// The same calls must always have the same effect. So use no clock, random number, goroutine or shared variable, and do
// not depend on the iteration order of a map.
type Node[M any] interface {
	// Request says that this node wants the critical section. Call Enter now or in a later Receive.
	Request()
	// Receive hands the node a message.
	Receive(from int, m M)
	// Release says that this node has left the critical section.
	Release()
}

// An Env tells a node its number, and lets it send messages and enter the critical section.
type Env[M any] struct {
	Self int // Self is this node's number, from 0 to N-1.
	N    int // N is the number of nodes.

	out *effects `state:"-"`
}

// Send sends a deep copy of m. If m has a String method, runs are printed with it.
//
// A message to the node itself is never lost and is not counted. Like any message it may be delayed for any time, so it
// can model a timeout.
func (e Env[M]) Send(to int, m M) {
	switch e.check(); {
	case to < 0 || to >= e.N:
		panic(misuse("it sends to node %d, and the nodes are 0 to %d", to, e.N-1))
	case len(e.out.sent) == maxSends:
		panic(misuse("it sends more than %d messages in one step: look for a loop that does not end", maxSends))
	}
	e.out.sent = append(e.out.sent, capture(to, m, e.out.detail))
}

// Enter enters the critical section. Call it once for each Request.
func (e Env[M]) Enter() {
	if e.check(); !e.out.waits {
		panic(misuse("it calls Enter with no Request waiting: call it once for each"))
	}
	e.out.waits, e.out.entered = false, true
}

func (e Env[M]) check() {
	if e.out == nil {
		panic(misuse("its Env is empty: keep the one that it is given as it starts"))
	}
}

// An Algorithm is a way to make nodes. Get one from [Define].
type Algorithm struct {
	start func(self, n int, out *effects) process
}

// Define returns an algorithm whose nodes are made by start. The lab calls start many times. The nodes that it returns
// must share no memory. It may send messages.
func Define[M any](start func(Env[M]) Node[M]) Algorithm {
	return Algorithm{func(self, n int, out *effects) process {
		node := start(Env[M]{Self: self, N: n, out: out})
		if node == nil {
			panic(misuse("it is nil: the function given to Define must return a node"))
		}
		return typed[M]{node}
	}}
}

// These errors are the ways in which an algorithm can be wrong. Test for them with [errors.Is]. Any other error means
// that the algorithm could not be checked.
var (
	// ErrExclusion says that two nodes are in the critical section at once.
	ErrExclusion = errors.New("exclusion")
	// ErrDeadlock says that a node waits, while none is inside and no message is in flight.
	ErrDeadlock = errors.New("deadlock")
	// ErrStarvation says that a node waits indefinitely, although every message arrives and every node leaves.
	ErrStarvation = errors.New("starvation")
)

var errUndefined = errors.New("lab: the Algorithm is empty: make one with Define")
