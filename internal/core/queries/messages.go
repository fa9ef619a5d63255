package queries

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// MaxItems is the largest number of items in one member's answer.
const MaxItems = 4096

// A Question is what a Query asks one member.
type Question interface{ wire.NodeMessage }

// An Item is one element of an Answer.
type Item interface{ wire.NodeMessage }

// An Answer is one member's response to a question or a subscription.
type Answer struct {
	Items []Item
	// Truncated is true if the member had more items than it could send.
	Truncated bool
	// Version identifies the state that the answer describes. It is never zero in the answer to a subscription.
	Version uint64
	// Parties says which other members may hold the name that was asked about (I1).
	Parties algo.Parties
}

// Add appends an item and returns true, or marks the answer as truncated if it already has limit items.
func (a *Answer) Add(item Item, limit int) bool {
	if len(a.Items) >= limit {
		a.Truncated = true
		return false
	}
	a.Items = append(a.Items, item)
	return true
}

// A Request is a message from a Client to a Server.
type Request interface {
	wire.NodeMessage
	request()
}

// Ask asks for one answer, at once.
type Ask struct {
	ID       uint64
	Question Question
}

// Subscribe asks for one answer about a key, as soon as the version of that answer differs from Known.
type Subscribe struct {
	ID    uint64
	Key   string
	Known uint64
}

// Unsubscribe cancels a Subscribe that has not been answered.
type Unsubscribe struct {
	ID  uint64
	Key string
}

// A Response is a message from a Server to a Client.
type Response interface {
	wire.NodeMessage
	queryID() uint64
}

// Part carries the next item of an answer.
type Part struct {
	ID   uint64
	Item Item
}

// End completes an answer. Its fields are those of Answer.
type End struct {
	ID        uint64
	Truncated bool
	Version   uint64
	Parties   algo.Parties
}

func (Ask) request()         {}
func (Subscribe) request()   {}
func (Unsubscribe) request() {}

func (m Part) queryID() uint64 { return m.ID }
func (m End) queryID() uint64  { return m.ID }

// Size implements wire.NodeMessage.
func (m Ask) Size() int { return m.Question.Size() }

// Size implements wire.NodeMessage.
func (m Subscribe) Size() int { return len(m.Key) }

// Size implements wire.NodeMessage.
func (m Unsubscribe) Size() int { return len(m.Key) }

// Size implements wire.NodeMessage.
func (m Part) Size() int { return m.Item.Size() }

// Size implements wire.NodeMessage.
func (End) Size() int { return 0 }
