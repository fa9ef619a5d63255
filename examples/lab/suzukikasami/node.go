// Package suzukikasami is the worked example of docs/lab.md: the token algorithm of Suzuki and Kasami.
//
// A node that lacks the token sends a numbered request to all the others. The token records the last request
// of each node that it has served, so its holder can tell a request that waits from one that is stale.
package suzukikasami

import (
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/lab"
)

// Algorithm is the lock. Node 0 starts with the token.
var Algorithm = lab.Define(func(env lab.Env[message]) lab.Node[message] {
	n := &node{Env: env, asked: make([]int, env.N)}
	if n.Self == 0 {
		n.token = &token{served: make([]int, env.N)}
	}
	return n
})

// A message is a request or the token.
type message interface{ fmt.Stringer }

// A request counts the requests of its sender.
type request int

type token struct {
	served []int // By node, the number of its last request that has been served.
	queue  []int // The nodes that get the token next.
}

func (r request) String() string { return fmt.Sprintf("request(%d)", int(r)) }
func (t token) String() string   { return fmt.Sprintf("token(queue %v)", t.queue) }

type node struct {
	lab.Env[message]
	asked  []int  // By node, the highest number of a request that we know of.
	token  *token // Nil unless it is here.
	inside bool
}

func (n *node) Request() {
	if n.token != nil {
		n.enter()
		return
	}
	n.asked[n.Self]++
	for peer := range n.N {
		if peer != n.Self {
			n.Send(peer, request(n.asked[n.Self]))
		}
	}
}

func (n *node) Receive(from int, m message) {
	switch m := m.(type) {
	case request:
		n.asked[from] = max(n.asked[from], int(m))
		if n.token != nil && !n.inside {
			n.handOn()
		}
	case token:
		n.token = &m
		n.enter()
	}
}

func (n *node) Release() {
	n.inside = false
	n.token.served[n.Self] = n.asked[n.Self]
	n.handOn()
}

func (n *node) enter() {
	n.inside = true
	n.Enter()
}

// handOn queues every node that is known to wait, and sends the token to the first.
func (n *node) handOn() {
	t := n.token
	for peer := range n.N {
		if n.asked[peer] > t.served[peer] && !slices.Contains(t.queue, peer) {
			t.queue = append(t.queue, peer)
		}
	}
	if len(t.queue) > 0 {
		n.Send(t.queue[0], token{t.served, t.queue[1:]})
		n.token = nil
	}
}
