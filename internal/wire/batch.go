package wire

import "github.com/peerlock/peerlock/internal/algo"

// A Batch carries lock messages from one member of a view to another. A batch may be lost or repeated. Its counts let
// the receiver deliver each message exactly once, in order.
type Batch struct {
	View     ViewID
	From, To int    // From and To are indices in the view.
	First    uint64 // First is how many messages From had sent to To in this view before Messages[0].
	Ack      uint64 // Ack is how many messages From has received from To in this view.
	Messages []algo.Message
}
