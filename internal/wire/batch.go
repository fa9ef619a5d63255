package wire

import "github.com/peerlock/peerlock/internal/algo"

// A Batch carries lock messages from one member of a view to another. A batch may be lost or repeated. Its counts let
// the receiver deliver each message exactly once, in order.
type Batch struct {
	View     ViewID
	From, To int    // From and To are indices in that view.
	First    uint64 // First is how many messages From has sent To in this view before Messages[0].
	Ack      uint64 // Ack is how many messages From has received from To in this view.
	Messages []Message
}

// A Message is either a message of the lock algorithm or a NodeMessage. Both kinds share one stream, because some node
// messages must arrive ahead of the algorithm's. The algorithm's message is held by value, so it costs no allocation.
type Message struct {
	algo.Message
	// Node is nil in a message of the algorithm. Otherwise the embedded message is zero.
	Node NodeMessage
	// Releaser has the member whose release of the name has caused the algorithm's message, if there is one. It serves only
	// to tell people whom a request waited for.
	Releaser algo.Set
}

// Size returns what the message counts towards MaxBatchBytes.
func (m *Message) Size() int {
	if m.Node != nil {
		return m.Node.Size()
	}
	return len(m.Name)
}

// A NodeMessage is a message between members that no algorithm sees. Packages locks, queries and windows declare a type
// for each. It must not be changed after it is sent. It does not move the Lamport clock, and is neither traced nor counted.
type NodeMessage interface {
	// Size returns the number of bytes in the message's strings and lists.
	Size() int
}
