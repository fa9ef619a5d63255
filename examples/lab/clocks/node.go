// Package clocks is exercise 1 of docs/lab.md: a lock that serves requests in the order of their Lamport times.
// Its clock has a bug.
package clocks

import (
	"fmt"

	"github.com/peerlock/peerlock/lab"
)

// Algorithm is the lock.
var Algorithm = lab.Define(func(env lab.Env[message]) lab.Node[message] { return newNode(env) })

type message struct {
	kind string // "request", "ack" or "release".
	time int    // The sender's clock.
}

func (m message) String() string { return fmt.Sprintf("%s(%d)", m.kind, m.time) }

type node struct {
	lab.Env[message]
	clock    int
	waiting  bool
	requests []int // By node, the time of its open request, or 0.
	heard    []int // By node, the time of its latest message.
}

func newNode(env lab.Env[message]) *node {
	return &node{Env: env, requests: make([]int, env.N), heard: make([]int, env.N)}
}

func (n *node) Request() {
	n.clock++
	n.waiting, n.requests[n.Self] = true, n.clock
	n.broadcast("request")
}

func (n *node) Receive(from int, m message) {
	n.clock++
	n.heard[from] = m.time
	switch m.kind {
	case "request":
		n.requests[from] = m.time
		n.Send(from, message{"ack", n.clock})
	case "release":
		n.requests[from] = 0
	}
	if n.waiting && n.first() {
		n.waiting = false
		n.Enter()
	}
}

func (n *node) Release() {
	n.clock++
	n.requests[n.Self] = 0
	n.broadcast("release")
}

// first reports whether our request is the oldest, and no older one can still be on its way.
func (n *node) first() bool {
	ours := n.requests[n.Self]
	for peer, theirs := range n.requests {
		older := theirs != 0 && (theirs < ours || theirs == ours && peer < n.Self)
		if peer != n.Self && (older || n.heard[peer] <= ours) {
			return false
		}
	}
	return true
}

func (n *node) broadcast(kind string) {
	for peer := range n.N {
		if peer != n.Self {
			n.Send(peer, message{kind, n.clock})
		}
	}
}
