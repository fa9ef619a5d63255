package algo

import "github.com/peerlock/peerlock/lamport"

// A Kind says what a Message means. The numbers are part of the wire format.
type Kind uint8

// The messages of Ricart-Agrawala.
const (
	Request Kind = iota + 1
	Reply
	Busy
)

// A Message is what members say to each other about a name. Its Kind decides which fields count.
type Message struct {
	Kind  Kind
	Mode  Mode
	Try   bool
	Name  string
	Stamp lamport.Stamp // The request that this message makes or answers.
	Set   Set           // The readers who have signed a token.
	Time  uint64        // The sender's Lamport time, which the node fills in.
}

// An Envelope is a Message on its way to a member.
type Envelope struct {
	To int
	Message
}
