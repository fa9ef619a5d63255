package lab_test

import (
	"fmt"

	"github.com/peerlock/peerlock/lab"
)

// A central is a node of the simplest algorithm: node 0 keeps a queue, and lets in one node at a time.
type central struct {
	lab.Env[string]
	queue []int
}

func (n *central) Request() { n.Send(0, "request") }
func (n *central) Release() { n.Send(0, "done") }

func (n *central) Receive(from int, m string) {
	switch m {
	case "grant":
		n.Enter()
	case "request":
		if n.queue = append(n.queue, from); len(n.queue) == 1 {
			n.Send(from, "grant")
		}
	case "done":
		if n.queue = n.queue[1:]; len(n.queue) > 0 {
			n.Send(n.queue[0], "grant")
		}
	}
}

var coordinator = lab.Define(func(env lab.Env[string]) lab.Node[string] { return &central{Env: env} })

func Example() {
	fmt.Println(lab.Check(coordinator, lab.Case{Nodes: 3, Entries: 2}))
	fmt.Println(lab.Check(coordinator, lab.Case{Nodes: 2, Entries: 1, Losses: 1}))
	// Output:
	// <nil>
	// deadlock: node 1 is waiting, with nobody inside and no message in flight. Exclusion holds in all 47 states
	//
	// 0    1    (| idle, : waiting, # inside)
	// |    :    1 asks; sends request to 0
	// |x---:    request from 1 to 0 is lost
}

func ExampleStart() {
	run := lab.Start(lab.RicartAgrawala(), 2)
	run.Request(0)
	run.Request(1)
	run.Deliver(1, 0)
	run.Deliver(0, 1)
	run.Deliver(1, 0)
	run.Release(0)
	fmt.Println(run)
	// Output:
	// 0    1    (| idle, : waiting, # inside)
	// :    |    0 asks; sends request(1) to 1
	// :    :    1 asks; sends request(1) to 0
	// :<---:    0 gets request(1) from 1
	// :--->:    1 gets request(1) from 0; sends reply to 0
	// #<---:    0 gets reply from 1; enters
	// |    :    0 leaves; sends reply to 1
	// in flight from 0 to 1: reply
}
