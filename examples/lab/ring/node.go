// Package ring is exercise 3 of docs/lab.md: a token that circles for ever, unless the network loses it.
package ring

import "github.com/peerlock/peerlock/lab"

// Algorithm is the lock. Node 0 makes the token.
var Algorithm = lab.Define(func(env lab.Env[token]) lab.Node[token] {
	n := &node{Env: env}
	if n.Self == 0 {
		n.pass()
	}
	return n
})

type token struct{}

type node struct {
	lab.Env[token]
	waiting bool
}

func (n *node) Request() { n.waiting = true }

func (n *node) Receive(_ int, _ token) {
	if n.waiting {
		n.waiting = false
		n.Enter()
	} else {
		n.pass()
	}
}

func (n *node) Release() { n.pass() }

func (n *node) pass() {
	n.Send((n.Self+1)%n.N, token{})
}
