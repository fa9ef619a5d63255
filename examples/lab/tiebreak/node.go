// Package tiebreak is exercise 2 of docs/lab.md: Ricart-Agrawala, with something left out.
package tiebreak

import (
	"fmt"

	"github.com/peerlock/peerlock/lab"
)

// Algorithm is the lock.
var Algorithm = lab.Define(func(env lab.Env[message]) lab.Node[message] {
	return &node{Env: env, deferred: make([]bool, env.N)}
})

type message struct {
	reply bool
	time  int // Of a request.
}

func (m message) String() string {
	if m.reply {
		return "reply"
	}
	return fmt.Sprintf("request(%d)", m.time)
}

type node struct {
	lab.Env[message]
	highest  int    // The highest time that we have seen or used.
	time     int    // That of our request, from Request to Release, or else 0.
	missing  int    // How many replies it still needs.
	deferred []bool // By node, whether we owe it a reply.
}

func (n *node) Request() {
	n.highest++
	n.time, n.missing = n.highest, n.N-1
	for peer := range n.N {
		if peer != n.Self {
			n.Send(peer, message{time: n.time})
		}
	}
}

func (n *node) Receive(from int, m message) {
	if m.reply {
		if n.missing--; n.missing == 0 {
			n.Enter()
		}
		return
	}
	n.highest = max(n.highest, m.time)
	oursFirst := n.time < m.time
	if n.time != 0 && oursFirst {
		n.deferred[from] = true
	} else {
		n.Send(from, message{reply: true})
	}
}

func (n *node) Release() {
	n.time = 0
	for peer, owed := range n.deferred {
		if owed {
			n.Send(peer, message{reply: true})
		}
	}
	clear(n.deferred)
}
