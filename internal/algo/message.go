package algo

import (
	"strconv"

	"github.com/peerlock/peerlock/lamport"
)

// A Kind says what a Message means. The numbers are part of the wire format.
type Kind uint8

// The messages of Ricart-Agrawala.
const (
	Request Kind = iota + 1 // May I enter?
	Reply                   // You may.
	Busy                    // Your try has failed. The ring says this too.
	Cancel                  // I have stopped waiting for your answer. The ring says this too.
)

// The messages of Ricart-Agrawala's witnesses.
const (
	Return   Kind = iota + 64 // I have given this name up: erase your record.
	Report                    // I hold this name, or may: keep a record.
	Reported                  // I have made all my reports: go by your records.
	Swamped                   // I have too many names to report: keep no records, and name me always.
	Deferred                  // From a reader: you must wait for me, and for those in Set.
)

// The messages of the token ring.
const (
	Want   Kind = iota + 8 // To the predecessor: pass me the token.
	Pass                   // The token, along the ring.
	Jump                   // The token, bound for the member Stamp.Node.
	Fetch                  // To the home: send me the token, if you have it.
	Out                    // To a Fetch: I cannot send it.
	Probe                  // A try, in search of the token.
	Recall                 // To a reader: give up your signature.
	Unsign                 // From a reader: I have given it up.
	Holds                  // To the home, in a new view: I hold this name.
	Ready                  // To every home, in a new view: I have reported all that I hold.
	Unwant                 // To the predecessor: my Want stands, but nobody waits behind it.
	Rewant                 // To the predecessor: somebody does again.
)

// The messages by which the token ring goes straight to a token that is away from home.
const (
	Refer Kind = iota + 80 // From the home: answer this Fetch of the member Stamp.Node.
	Here                   // To the home: the token is with me.
)

var kindNames = [...]string{
	Request: "request", Reply: "reply", Busy: "busy", Cancel: "cancel",
	Return: "return", Report: "holds", Reported: "ready", Swamped: "swamped", Deferred: "deferred",
	Want: "want", Pass: "pass", Jump: "jump", Fetch: "fetch", Out: "out", Probe: "probe",
	Recall: "recall", Unsign: "unsign", Holds: "holds", Ready: "ready", Unwant: "unwant", Rewant: "rewant",
	Refer: "refer", Here: "here",
}

// String returns the kind as one lower-case word.
func (k Kind) String() string {
	if int(k) < len(kindNames) && kindNames[k] != "" {
		return kindNames[k]
	}
	return "kind" + strconv.Itoa(int(k))
}

// A Message is what members say to each other about a name. Its Kind decides which fields count.
type Message struct {
	Kind  Kind
	Mode  Mode
	Try   bool
	Name  string        // Empty in a Ready, a Reported and a Swamped.
	Stamp lamport.Stamp // The request that this message makes or answers.
	Set   Set           // The members that a witness names, or the readers who have signed a token.
	Time  uint64        // The sender's Lamport time, which the node fills in.
}

// An Envelope is a Message on its way to a member.
type Envelope struct {
	To int
	Message
}
