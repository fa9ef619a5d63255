package wire

import "github.com/peerlock/peerlock/internal/algo"

// A Batch carries lock messages from one member of a view to another. It may be lost or repeated:
// its numbers let the receiver take each message exactly once, in order.
type Batch struct {
	View     ViewID
	From, To int    // Indices in that view.
	First    uint64 // How many messages From has sent To in this view before Messages[0].
	Ack      uint64 // How many messages From has received from To in this view.
	Messages []algo.Message
}
